# A pool with two sizes of node, and a pod that needs the larger.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: web
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [us-west-2a]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large, m5.2xlarge]}
---
apiVersion: v1
kind: Pod
metadata:
  name: ballast
  labels: {app: ballast}
spec:
  nodeSelector: {karpenter.sh/nodepool: web}
  containers:
    - name: main
      image: pause
      resources:
        requests: {cpu: "5"}
