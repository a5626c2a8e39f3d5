# One pod that needs an m5.large in us-west-2a and would like it to be spot, in a Provisioner's labels.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prefers-spot
spec:
  replicas: 1
  selector:
    matchLabels: {app: prefers-spot}
  template:
    metadata:
      labels: {app: prefers-spot}
    spec:
      nodeSelector:
        karpenter.sh/provisioner-name: default
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}
                  - {key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              preference:
                matchExpressions:
                  - {key: node.k8s.aws/capacity-type, operator: In, values: [spot]}
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1"}
