# Required terms are alternatives, the earlier preferred: us-west-2a, or else any zone.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: zone-or-any
spec:
  replicas: 1
  selector:
    matchLabels: {app: zone-or-any}
  template:
    metadata:
      labels: {app: zone-or-any}
    spec:
      nodeSelector:
        karpenter.sh/nodepool: general
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]}
              - matchExpressions:
                  - {key: topology.kubernetes.io/zone, operator: Exists}
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1"}
