# Ten pods that arrive while the nodes for packing.yaml boot, and so start another round.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: late
spec:
  replicas: 10
  selector:
    matchLabels: {app: late}
  template:
    metadata:
      labels: {app: late}
    spec:
      nodeSelector:
        karpenter.sh/nodepool: general
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 250m, memory: 512Mi}
