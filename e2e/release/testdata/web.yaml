# Three replicas that fit beside the ballast, and on one m5.large without it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {karpenter.sh/nodepool: web}
      containers:
        - name: main
          image: pause
          resources:
            requests: {cpu: 500m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: web}
