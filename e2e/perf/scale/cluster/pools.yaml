apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
  limits: {cpu: "1000000"}
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: batch, effect: NoSchedule}]
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata:
      labels: {app: network, controller-revision-hash: 6d8f7c9b54, pod-template-generation: "3"}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: pause, resources: {requests: {cpu: 50m, memory: 96Mi}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: storage, namespace: kube-system}
spec:
  selector: {matchLabels: {app: storage}}
  template:
    metadata:
      labels: {app: storage, controller-revision-hash: 6d8f7c9b54, pod-template-generation: "3"}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: pause, resources: {requests: {cpu: 30m, memory: 120Mi}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: telemetry, namespace: kube-system}
spec:
  selector: {matchLabels: {app: telemetry}}
  template:
    metadata:
      labels: {app: telemetry, controller-revision-hash: 6d8f7c9b54, pod-template-generation: "3"}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: pause, resources: {requests: {cpu: 150m, memory: 300Mi}}}]
