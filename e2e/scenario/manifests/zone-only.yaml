# One required term, which is never given up.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zone-only
spec:
  replicas: 1
  selector:
    matchLabels: {app: zone-only}
  template:
    metadata:
      labels: {app: zone-only}
    spec:
      nodeSelector:
        karpenter.sh/nodepool: general
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}
                  - {key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]}
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1"}
