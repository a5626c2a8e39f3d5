apiVersion: karpenter.sh/v1alpha4
kind: Provisioner
metadata:
  name: malformed-label
spec:
  labels: {team: "two words"}
  provider:
    apiVersion: extensions.karpenter.sh/v1alpha1
    kind: AWS
    cluster: {name: demo, endpoint: "https://demo.eks.invalid"}
    instanceProfile: KarpenterNodeInstanceProfile-demo
