---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: provisioners.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - joiner
    - karpenter
    kind: Provisioner
    listKind: ProvisionerList
    plural: provisioners
    singular: provisioner
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.resources.cpu
      name: CPU
      priority: 1
      type: string
    - jsonPath: .status.resources.memory
      name: Memory
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha4
    schema:
      openAPIV3Schema:
        description: Provisioner is a pool and its node class in one object.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what a Provisioner's owner asks for.
            properties:
              architectures:
                description: The default is amd64 alone.
                items:
                  enum:
                  - amd64
                  - arm64
                  type: string
                type: array
              instanceTypes:
                description: The default is every type.
                items:
                  type: string
                type: array
              labels:
                additionalProperties:
                  type: string
                description: Put on each node.
                type: object
              operatingSystems:
                description: Only linux is supported.
                items:
                  type: string
                type: array
              provider:
                description: Provider says how instances are launched.
                properties:
                  apiVersion:
                    enum:
                    - extensions.karpenter.sh/v1alpha1
                    type: string
                  capacityTypes:
                    description: The default is on-demand alone.
                    items:
                      enum:
                      - spot
                      - on-demand
                      type: string
                    type: array
                  cluster:
                    description: Cluster is what the nodes join.
                    properties:
                      caBundle:
                        description: The API server's certificate authority, in base64.
                        type: string
                      endpoint:
                        description: The API server's URL.
                        type: string
                      name:
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  instanceProfile:
                    description: The nodes' IAM instance profile. Needed unless a
                      launch template is named.
                    type: string
                  kind:
                    enum:
                    - AWS
                    type: string
                  launchTemplate:
                    description: The name of a launch template to use in place of
                      Joiner's own.
                    type: string
                  securityGroupSelector:
                    additionalProperties:
                      type: string
                    description: As subnetSelector, for security groups.
                    type: object
                  subnetSelector:
                    additionalProperties:
                      type: string
                    description: Tags that subnets must have; "" and "*" match any
                      value. The default is kubernetes.io/cluster/NAME.
                    type: object
                required:
                - cluster
                type: object
              taints:
                description: Only pods that tolerate these get a node from the pool.
                items:
                  description: Taint keeps pods that do not tolerate it off a node.
                  properties:
                    effect:
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      minLength: 1
                      type: string
                    timeAdded:
                      description: Has no meaning in a pool.
                      format: date-time
                      type: string
                    value:
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              ttlSecondsAfterEmpty:
                description: How long a node stays empty before it is retired. Without
                  it, none is.
                format: int64
                minimum: 0
                type: integer
              ttlSecondsUntilExpired:
                description: A node's greatest age. Without it, none expires.
                format: int64
                minimum: 0
                type: integer
              zones:
                description: The default is every zone that has a subnet.
                items:
                  type: string
                type: array
            required:
            - provider
            type: object
          status:
            description: Status is what Joiner reports of a Provisioner.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastScaleTime:
                description: Joiner does not write it. It is here so that a copy from
                  another cluster applies.
                format: date-time
                type: string
              nodes:
                description: How many nodes the pool has.
                format: int64
                type: integer
              resources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The capacity of the pool's nodes, added up.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
