apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: unknown-operator
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: Near, values: [amd64]}
