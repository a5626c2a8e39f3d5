# A Provisioner as it would stand in a real cluster. The simulator never dials the endpoint.
apiVersion: karpenter.sh/v1alpha4
kind: Provisioner
metadata:
  name: default
spec:
  architectures: [amd64]
  ttlSecondsAfterEmpty: 30
  provider:
    apiVersion: extensions.karpenter.sh/v1alpha1
    kind: AWS
    cluster:
      name: demo
      endpoint: https://demo.eks.invalid
    instanceProfile: KarpenterNodeInstanceProfile-demo
    capacityTypes: [spot, on-demand]
