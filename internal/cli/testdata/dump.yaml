apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      karpenter.sh/capacity-type: on-demand
      karpenter.sh/nodepool: shop
      kubernetes.io/hostname: shop-a
      node.kubernetes.io/instance-type: m5.2xlarge
      topology.kubernetes.io/zone: us-west-2a
    name: shop-a
  status:
    allocatable: {cpu: 7910m, memory: 29000Mi, pods: "58"}
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      karpenter.sh/capacity-type: on-demand
      karpenter.sh/nodepool: shop
      kubernetes.io/hostname: shop-b
      node.kubernetes.io/instance-type: m5.2xlarge
      topology.kubernetes.io/zone: us-west-2b
    name: shop-b
  status:
    allocatable: {cpu: 7910m, memory: 29000Mi, pods: "58"}
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      karpenter.sh/capacity-type: on-demand
      karpenter.sh/nodepool: shop
      kubernetes.io/hostname: shop-c
      node.kubernetes.io/instance-type: m5.2xlarge
      topology.kubernetes.io/zone: us-west-2c
    name: shop-c
  status:
    allocatable: {cpu: 7910m, memory: 29000Mi, pods: "58"}
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      eks.amazonaws.com/nodegroup: system
      kubernetes.io/hostname: system-a
      node.kubernetes.io/instance-type: m5.large
      topology.kubernetes.io/zone: us-west-2a
    name: system-a
  status:
    allocatable: {cpu: 1930m, memory: 6900Mi, pods: "29"}
- apiVersion: v1
  kind: Node
  metadata:
    labels:
      eks.amazonaws.com/compute-type: fargate
      kubernetes.io/hostname: fargate-a
      topology.kubernetes.io/zone: us-west-2a
    name: fargate-a
  status:
    allocatable: {cpu: "2", memory: 4Gi, pods: "1"}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: aws-node}
    name: aws-node-a
    namespace: kube-system
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node}]
  spec:
    containers: [{name: main, resources: {requests: {cpu: 50m, memory: 64Mi}}}]
    nodeName: shop-a
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: web}
    name: web-a
    namespace: shop
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web}]
  spec:
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: web}}, topologyKey: kubernetes.io/hostname}]}}
    containers: [{name: main, resources: {requests: {cpu: "2", memory: 3Gi}}}]
    nodeName: shop-a
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: aws-node}
    name: aws-node-b
    namespace: kube-system
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node}]
  spec:
    containers: [{name: main, resources: {requests: {cpu: 50m, memory: 64Mi}}}]
    nodeName: shop-b
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: web}
    name: web-b
    namespace: shop
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web}]
  spec:
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: web}}, topologyKey: kubernetes.io/hostname}]}}
    containers: [{name: main, resources: {requests: {cpu: "2", memory: 3Gi}}}]
    nodeName: shop-b
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: aws-node}
    name: aws-node-c
    namespace: kube-system
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: DaemonSet, name: aws-node}]
  spec:
    containers: [{name: main, resources: {requests: {cpu: 50m, memory: 64Mi}}}]
    nodeName: shop-c
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: web}
    name: web-c
    namespace: shop
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web}]
  spec:
    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: web}}, topologyKey: kubernetes.io/hostname}]}}
    containers: [{name: main, resources: {requests: {cpu: "2", memory: 3Gi}}}]
    nodeName: shop-c
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: debug}
    name: debug-0
    namespace: shop
  spec:
    containers: [{name: main, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
    nodeName: shop-a
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: karpenter}
    name: karpenter-0
    namespace: kube-system
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: karpenter}]
  spec:
    containers: [{name: main, resources: {requests: {cpu: "1", memory: 1Gi}}}]
    nodeName: system-a
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    labels: {app: report}
    name: report-0
    namespace: shop
    ownerReferences: [{apiVersion: apps/v1, controller: true, kind: Job, name: report}]
  spec:
    containers: [{name: main, resources: {requests: {cpu: "1", memory: 2Gi}}}]
    nodeName: fargate-a
  status: {phase: Running}
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata:
    name: shop
  spec:
    template:
      spec:
        requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
kind: List
