apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: missing-node-class
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: nowhere}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
