# A node with room for one pod, a pool of one type, and pods that fit each or neither.
apiVersion: v1
kind: Node
metadata: {name: old}
status:
  allocatable: {cpu: 1500m, memory: 4Gi}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      expireAfter: 24h
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  template:
    spec:
      nodeSelector: {karpenter.sh/nodepool: default}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              preference:
                matchExpressions:
                  - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
      containers:
        - resources:
            requests: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: small}
spec:
  containers:
    - resources:
        requests: {cpu: "1"}
---
apiVersion: batch/v1
kind: Job
metadata: {name: big}
spec:
  parallelism: 2
  template:
    spec:
      restartPolcy: Never
      containers:
        - resources:
            limits: {cpu: "64"}
---
apiVersion: v1
kind: Service
metadata: {name: web}
