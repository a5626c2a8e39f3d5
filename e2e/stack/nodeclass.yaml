# The node class that the local stack comes with. ec2sim has subnets and a security group with this tag.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: default
spec:
  role: joiner-local-node
  amiSelectorTerms:
    - alias: al2023@latest
  subnetSelectorTerms:
    - tags:
        karpenter.sh/discovery: local
  securityGroupSelectorTerms:
    - tags:
        karpenter.sh/discovery: local
