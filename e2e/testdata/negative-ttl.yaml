apiVersion: karpenter.sh/v1alpha4
kind: Provisioner
metadata:
  name: negative-ttl
spec:
  ttlSecondsAfterEmpty: -1
  provider:
    apiVersion: extensions.karpenter.sh/v1alpha1
    kind: AWS
    cluster: {name: demo, endpoint: "https://demo.eks.invalid"}
    instanceProfile: KarpenterNodeInstanceProfile-demo
