# Code generated from api/v1 by make generate. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: tensorfusionclusters.tensor-fusion.ai
spec:
  group: tensor-fusion.ai
  names:
    categories:
    - tensor-fusion
    kind: TensorFusionCluster
    listKind: TensorFusionClusterList
    plural: tensorfusionclusters
    singular: tensorfusioncluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.totalPools
      name: Pools
      type: integer
    - jsonPath: .status.totalNodes
      name: Nodes
      type: integer
    - jsonPath: .status.totalGPUs
      name: GPUs
      type: integer
    - jsonPath: .status.totalTFlops
      name: TFLOPS
      type: string
    - jsonPath: .status.totalVRAM
      name: VRAM
      type: string
    - jsonPath: .status.availableTFlops
      name: Free TFLOPS
      type: string
    - jsonPath: .status.availableVRAM
      name: Free VRAM
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: TensorFusionCluster declares GPU pools and owns them.
        properties:
          apiVersion:
            description: |-
              apiVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: TensorFusionClusterSpec lists a cluster's pools and the cloud
              that supplies their nodes.
            properties:
              computingVendor:
                description: computingVendor is the cloud in which nodes are provisioned.
                properties:
                  authType:
                    description: authType is how to sign in.
                    enum:
                    - accessKey
                    - serviceAccountRole
                    type: string
                  enable:
                    default: true
                    description: enable allows use of the account.
                    type: boolean
                  name:
                    description: name labels the account.
                    type: string
                  params:
                    description: params locate the account and its credentials.
                    properties:
                      accessKeyPath:
                        description: accessKeyPath is the file that holds the access
                          key.
                        type: string
                      configFile:
                        description: configFile is the cloud client's configuration
                          file.
                        type: string
                      defaultRegion:
                        description: defaultRegion is used where a pool requires no
                          region.
                        type: string
                      extraParams:
                        additionalProperties:
                          type: string
                        description: extraParams are particular to the cloud.
                        type: object
                      iamRole:
                        description: iamRole is the role to assume.
                        type: string
                      secretKeyPath:
                        description: secretKeyPath is the file that holds the secret
                          key.
                        type: string
                    type: object
                  type:
                    description: type is the cloud.
                    enum:
                    - aws
                    - lambda-labs
                    - gcp
                    - azure
                    - oracle-oci
                    - ibm
                    - openshift
                    - vultr
                    - together-ai
                    - alibaba
                    - nvidia
                    - tencent
                    - runpod
                    - karpenter
                    - mock
                    type: string
                type: object
              gpuPools:
                description: gpuPools each become a GPUPool named <cluster>-<name>.
                items:
                  description: PoolTemplate declares one pool of a cluster.
                  properties:
                    isDefault:
                      description: isDefault makes this the pool of pods that name
                        none.
                      type: boolean
                    name:
                      description: name follows the cluster's name in the pool's.
                      maxLength: 251
                      type: string
                      x-kubernetes-validations:
                      - message: must be lower-case letters, digits, '-' and '.',
                          ending in a letter or digit
                        rule: self.matches('^[-a-z0-9.]*[a-z0-9]$')
                    specTemplate:
                      description: specTemplate is the pool's spec.
                      properties:
                        capacityConfig:
                          description: capacityConfig bounds the pool's size and sets
                            its oversubscription.
                          properties:
                            maxResources:
                              description: maxResources is the capacity at which provisioning
                                stops. Zero sets no bound.
                              properties:
                                cpu:
                                  description: cpu is the nodes' processors.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                memory:
                                  description: memory is the nodes' own memory.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                tflops:
                                  description: tflops is dense FP16 compute.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                vram:
                                  description: vram is device memory.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            minResources:
                              description: minResources is the least capacity to keep.
                              properties:
                                cpu:
                                  description: cpu is the nodes' processors.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                memory:
                                  description: memory is the nodes' own memory.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                tflops:
                                  description: tflops is dense FP16 compute.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                vram:
                                  description: vram is device memory.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            oversubscription:
                              description: oversubscription offers more than the cards
                                have. Without it, nothing is oversold.
                              properties:
                                tflopsOversellRatio:
                                  default: 500
                                  description: tflopsOversellRatio is the compute
                                    offered to soft claims, in percent of the card's.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: must be a percentage from 100 to 100000
                                    rule: self >= 100 && self <= 100000
                                vramExpandToHostDisk:
                                  default: 70
                                  description: vramExpandToHostDisk is the percentage
                                    of a node's disk that may back VRAM.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: must be a percentage from 0 to 100
                                    rule: self >= 0 && self <= 100
                                vramExpandToHostMem:
                                  default: 50
                                  description: vramExpandToHostMem is the percentage
                                    of a node's memory that may back VRAM.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: must be a percentage from 0 to 100
                                    rule: self >= 0 && self <= 100
                              type: object
                            slotsPerGPU:
                              description: |-
                                slotsPerGPU is into how many equal slots a GPU is cut for fractions, on a cluster that cannot
                                share a device. Unset means 8.
                              format: int32
                              maximum: 2147483647
                              minimum: -2147483648
                              type: integer
                              x-kubernetes-validations:
                              - message: must be from 2 to 32
                                rule: self >= 2 && self <= 32
                            warmResources:
                              description: warmResources is the capacity to keep free.
                              properties:
                                cpu:
                                  description: cpu is the nodes' processors.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                memory:
                                  description: memory is the nodes' own memory.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                tflops:
                                  description: tflops is dense FP16 compute.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                                vram:
                                  description: vram is device memory.
                                  maxItems: 0
                                  maxProperties: 0
                                  maximum: 1000000000000000000
                                  minItems: 1
                                  minProperties: 1
                                  minimum: 0
                                  not:
                                    enum:
                                    - true
                                    - false
                                  pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                          type: object
                        componentConfig:
                          description: componentConfig customizes TensorFusion's own
                            pods.
                          properties:
                            client:
                              description: client is what is added to users' pods.
                              properties:
                                embeddedModeImage:
                                  description: embeddedModeImage holds the library
                                    for local mode.
                                  type: string
                                image:
                                  description: image holds the client library.
                                  type: string
                                operatorEndpoint:
                                  description: operatorEndpoint is where clients look
                                    up their worker.
                                  type: string
                                patchEmbeddedWorkerToPod:
                                  description: patchEmbeddedWorkerToPod is merged
                                    into pods in local mode.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                patchToContainer:
                                  description: patchToContainer is merged into client
                                    containers.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                patchToEmbeddedWorkerContainer:
                                  description: patchToEmbeddedWorkerContainer is merged
                                    into containers in local mode.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                patchToPod:
                                  description: patchToPod is merged into client pods.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                remoteModeImage:
                                  description: remoteModeImage holds the library for
                                    remote mode.
                                  type: string
                              type: object
                            hypervisor:
                              description: hypervisor is the node agent.
                              properties:
                                enableVector:
                                  description: enableVector adds a container that
                                    ships metrics.
                                  type: boolean
                                image:
                                  description: image is the agent's image.
                                  type: string
                                podTemplate:
                                  description: podTemplate is a PodTemplate to start
                                    from.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                portNumber:
                                  default: 8000
                                  description: portNumber is the agent's port.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: must be a port from 0 to 65535
                                    rule: self >= 0 && self <= 65535
                                vectorImage:
                                  description: vectorImage is that container's image.
                                  type: string
                              type: object
                            nodeDiscovery:
                              description: nodeDiscovery is the job that finds a node's
                                GPUs.
                              properties:
                                image:
                                  description: image is the component's image.
                                  type: string
                                podTemplate:
                                  description: podTemplate is a PodTemplate to start
                                    from.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                            worker:
                              description: worker serves a GPU to remote clients.
                              properties:
                                image:
                                  description: image is the component's image.
                                  type: string
                                podTemplate:
                                  description: podTemplate is a PodTemplate to start
                                    from.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              type: object
                          type: object
                        defaultUsingLocalGPU:
                          description: |-
                            defaultUsingLocalGPU is whether pods that do not say run on their GPU's node. Unset means
                            true.
                          type: boolean
                        nodeManagerConfig:
                          description: nodeManagerConfig chooses and maintains the
                            pool's nodes.
                          properties:
                            defaultIsolationMode:
                              default: soft
                              description: defaultIsolationMode is the mode of nodes
                                that match no rule, under the static policy.
                              enum:
                              - shared
                              - soft
                              - hard
                              - partitioned
                              type: string
                            defaultVendor:
                              default: NVIDIA
                              description: defaultVendor is the vendor of the nodes
                                that nodeSelector adopts.
                              type: string
                            isolationModeRules:
                              description: isolationModeRules give a node the mode
                                of its first match, under the static policy.
                              items:
                                description: IsolationModeRule fixes the isolation
                                  mode of some nodes.
                                properties:
                                  mode:
                                    description: mode is the nodes' mode.
                                    enum:
                                    - shared
                                    - soft
                                    - hard
                                    - partitioned
                                    type: string
                                  selector:
                                    description: selector matches the nodes' labels.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of
                                          label selector requirements. The requirements
                                          are ANDed.
                                        items:
                                          description: |-
                                            A label selector requirement is a selector that contains values, a key, and an operator that
                                            relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that
                                                the selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                operator represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists and DoesNotExist.
                                              type: string
                                            values:
                                              description: |-
                                                values is an array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. This array is replaced during a strategic
                                                merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        description: |-
                                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                required:
                                - mode
                                type: object
                              type: array
                            multiVendorNodeSelector:
                              additionalProperties:
                                description: |-
                                  A node selector represents the union of the results of one or more label queries
                                  over a set of nodes; that is, it represents the OR of the selectors represented
                                  by the node selector terms.
                                properties:
                                  nodeSelectorTerms:
                                    description: Required. A list of node selector
                                      terms. The terms are ORed.
                                    items:
                                      description: |-
                                        A null or empty node selector term matches no objects. The requirements of
                                        them are ANDed.
                                        The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                                      properties:
                                        matchExpressions:
                                          description: A list of node selector requirements
                                            by node's labels.
                                          items:
                                            description: |-
                                              A node selector requirement is a selector that contains values, a key, and an operator
                                              that relates the key and values.
                                            properties:
                                              key:
                                                description: The label key that the
                                                  selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  Represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                type: string
                                              values:
                                                description: |-
                                                  An array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. If the operator is Gt or Lt, the values
                                                  array must have a single element, which will be interpreted as an integer.
                                                  This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchFields:
                                          description: A list of node selector requirements
                                            by node's fields.
                                          items:
                                            description: |-
                                              A node selector requirement is a selector that contains values, a key, and an operator
                                              that relates the key and values.
                                            properties:
                                              key:
                                                description: The label key that the
                                                  selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  Represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                type: string
                                              values:
                                                description: |-
                                                  An array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. If the operator is Gt or Lt, the values
                                                  array must have a single element, which will be interpreted as an integer.
                                                  This array is replaced during a strategic merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - nodeSelectorTerms
                                type: object
                                x-kubernetes-map-type: atomic
                              description: multiVendorNodeSelector adopts nodes, by
                                the name of their GPUs' vendor.
                              type: object
                            nodeCompaction:
                              description: nodeCompaction gives up nodes that are
                                not needed.
                              properties:
                                defrag:
                                  description: defrag moves pods off lightly used
                                    nodes.
                                  properties:
                                    dryRun:
                                      description: dryRun only shows the plan, whether
                                        defragmentation is enabled or not.
                                      type: boolean
                                    enabled:
                                      default: false
                                      description: enabled turns it on.
                                      type: boolean
                                    evictWithoutBudget:
                                      description: evictWithoutBudget also moves pods
                                        that no PodDisruptionBudget covers.
                                      type: boolean
                                    evictedPodMarkerTTL:
                                      default: never
                                      description: evictedPodMarkerTTL is how long
                                        to wait for an evicted pod to end before going
                                        on to the next node.
                                      maxLength: 64
                                      type: string
                                      x-kubernetes-validations:
                                      - message: must be never, or a duration with
                                          a unit, such as 30m
                                        rule: self.matches('^((?i:never)|0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                                    maxDuration:
                                      default: 2h
                                      description: maxDuration ends a run.
                                      maxLength: 64
                                      type: string
                                      x-kubernetes-validations:
                                      - message: must be a duration with a unit, such
                                          as 30s, 5m or 1h30m
                                        rule: self.matches('^(0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                                    minPodAge:
                                      description: minPodAge is how old a pod must
                                        be to be moved. Unset means maxDuration.
                                      maxLength: 64
                                      type: string
                                      x-kubernetes-validations:
                                      - message: must be a duration with a unit, such
                                          as 30s, 5m or 1h30m
                                        rule: self.matches('^(0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                                    schedule:
                                      default: 0 3 * * *
                                      description: schedule starts a run, in cron's
                                        notation.
                                      type: string
                                    sourceNodeMarkerTTL:
                                      default: 30m
                                      description: sourceNodeMarkerTTL is how long
                                        a node stays closed while it is being emptied.
                                      maxLength: 64
                                      type: string
                                      x-kubernetes-validations:
                                      - message: must be never, or a duration with
                                          a unit, such as 30m
                                        rule: self.matches('^((?i:never)|0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                                    timezone:
                                      description: timezone is the schedule's IANA
                                        time zone.
                                      type: string
                                    utilizationThresholdPercent:
                                      default: 40
                                      description: utilizationThresholdPercent is
                                        the most that may be reserved of a node to
                                        be emptied.
                                      format: int32
                                      maximum: 2147483647
                                      minimum: -2147483648
                                      type: integer
                                      x-kubernetes-validations:
                                      - message: must be a percentage from 0 to 100
                                        rule: self >= 0 && self <= 100
                                  required:
                                  - timezone
                                  type: object
                                minNodeAge:
                                  description: minNodeAge is how old a node must be
                                    to be given up. Unset means 5m.
                                  maxLength: 64
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a duration with a unit, such
                                      as 30s, 5m or 1h30m
                                    rule: self.matches('^(0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                                period:
                                  default: 5m
                                  description: period is how often to look for idle
                                    nodes.
                                  maxLength: 64
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a duration with a unit, such
                                      as 30s, 5m or 1h30m
                                    rule: self.matches('^(0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                              type: object
                            nodeGroups:
                              description: nodeGroups are those that an AutoSelect
                                pool has Cluster Autoscaler or GKE grow, by placeholder
                                pods.
                              items:
                                description: NodeGroup describes the nodes of a group
                                  that Cluster Autoscaler or GKE can grow.
                                properties:
                                  costPerHour:
                                    description: costPerHour is a node's price in
                                      dollars. Without it, that of its cards in the
                                      table of models.
                                    type: string
                                  cpu:
                                    description: cpu counts a node's cores.
                                    maxItems: 0
                                    maxProperties: 0
                                    maximum: 1000000000000000000
                                    minItems: 1
                                    minProperties: 1
                                    minimum: 0
                                    not:
                                      enum:
                                      - true
                                      - false
                                    pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                    x-kubernetes-preserve-unknown-fields: true
                                  gpuCount:
                                    description: gpuCount counts a node's cards.
                                    format: int32
                                    maximum: 64
                                    minimum: 1
                                    type: integer
                                  gpuMemory:
                                    description: gpuMemory is what programs can use
                                      of one card. It is known for those that clouds
                                      rent out.
                                    maxItems: 0
                                    maxProperties: 0
                                    maximum: 1000000000000000000
                                    minItems: 1
                                    minProperties: 1
                                    minimum: 0
                                    not:
                                      enum:
                                      - true
                                      - false
                                    pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                    x-kubernetes-preserve-unknown-fields: true
                                  gpuModel:
                                    description: gpuModel is the cards' alias or product
                                      name in the table of models.
                                    minLength: 1
                                    type: string
                                  memory:
                                    description: memory is a node's main memory.
                                    maxItems: 0
                                    maxProperties: 0
                                    maximum: 1000000000000000000
                                    minItems: 1
                                    minProperties: 1
                                    minimum: 0
                                    not:
                                      enum:
                                      - true
                                      - false
                                    pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                    x-kubernetes-preserve-unknown-fields: true
                                  name:
                                    description: name tells it from the pool's other
                                      groups. It need not be the cloud's name for
                                      it.
                                    maxLength: 63
                                    pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                                    type: string
                                  nodeLabels:
                                    additionalProperties:
                                      type: string
                                    description: nodeLabels select its nodes and no
                                      others. The autoscaler must know them while
                                      it has none.
                                    minProperties: 1
                                    type: object
                                  nodeTaints:
                                    description: nodeTaints are those that its nodes
                                      keep.
                                    items:
                                      description: NodeTaint is a taint for ordered
                                        nodes.
                                      properties:
                                        effect:
                                          default: NoSchedule
                                          description: effect is what befalls pods
                                            that do not tolerate it.
                                          enum:
                                          - NoSchedule
                                          - NoExecute
                                          - PreferNoSchedule
                                          type: string
                                        key:
                                          description: key is the taint's key.
                                          type: string
                                        value:
                                          description: value is the taint's value.
                                          type: string
                                      type: object
                                    type: array
                                required:
                                - cpu
                                - gpuCount
                                - gpuModel
                                - memory
                                - name
                                - nodeLabels
                                type: object
                              maxItems: 64
                              type: array
                            nodePoolRollingUpdatePolicy:
                              description: nodePoolRollingUpdatePolicy paces updates
                                of TensorFusion's own pods.
                              properties:
                                autoUpdateClient:
                                  description: autoUpdateClient updates clients unasked.
                                  type: boolean
                                autoUpdateHypervisor:
                                  description: autoUpdateHypervisor updates node agents
                                    unasked.
                                  type: boolean
                                autoUpdateWorker:
                                  description: autoUpdateWorker updates workers unasked.
                                  type: boolean
                                batchInterval:
                                  default: 1s
                                  description: batchInterval is the pause between
                                    batches.
                                  maxLength: 64
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a duration with a unit, such
                                      as 30s, 5m or 1h30m
                                    rule: self.matches('^(0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                                batchPercentage:
                                  default: 100
                                  description: batchPercentage is the share updated
                                    at once.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: must be a percentage from 0 to 100
                                    rule: self >= 0 && self <= 100
                                maintenanceWindow:
                                  description: maintenanceWindow is when updates may
                                    run.
                                  properties:
                                    includes:
                                      description: includes lists times in cron's
                                        notation.
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                maxDuration:
                                  default: 10m
                                  description: maxDuration ends an update.
                                  maxLength: 64
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must be a duration with a unit, such
                                      as 30s, 5m or 1h30m
                                    rule: self.matches('^(0?|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smhdwy]))+)$')
                              type: object
                            nodeProvisioner:
                              description: nodeProvisioner describes the nodes to
                                order.
                              properties:
                                budget:
                                  description: budget caps spending on nodes.
                                  properties:
                                    budgetExceedStrategy:
                                      default: AlertOnly
                                      description: budgetExceedStrategy is what to
                                        do past a cap.
                                      enum:
                                      - AlertOnly
                                      - AlertAndTerminateVM
                                      type: string
                                    budgetPerDay:
                                      default: "100"
                                      description: budgetPerDay caps a day.
                                      type: string
                                    budgetPerMonth:
                                      default: "1000"
                                      description: budgetPerMonth caps a month.
                                      type: string
                                    budgetPerQuarter:
                                      default: "3000"
                                      description: budgetPerQuarter caps a quarter.
                                      type: string
                                  type: object
                                cpuNodeLabels:
                                  additionalProperties:
                                    type: string
                                  description: cpuNodeLabels are put on nodes without
                                    GPUs.
                                  type: object
                                cpuRequirements:
                                  description: cpuRequirements narrow the choice of
                                    nodes without GPUs.
                                  items:
                                    description: NodeRequirement narrows the choice
                                      of nodes to order.
                                    properties:
                                      key:
                                        description: key is the property to test.
                                        enum:
                                        - node.kubernetes.io/instance-type
                                        - kubernetes.io/arch
                                        - kubernetes.io/os
                                        - topology.kubernetes.io/region
                                        - topology.kubernetes.io/zone
                                        - karpenter.sh/capacity-type
                                        - tensor-fusion.ai/gpu-vendor
                                        - tensor-fusion.ai/gpu-instance-family
                                        - tensor-fusion.ai/gpu-instance-size
                                        type: string
                                      operator:
                                        default: In
                                        description: operator relates the property
                                          to the values.
                                        enum:
                                        - In
                                        - Exists
                                        - DoesNotExist
                                        - Gt
                                        - Lt
                                        type: string
                                      values:
                                        description: values are what the property
                                          is tested against.
                                        items:
                                          type: string
                                        type: array
                                    type: object
                                  type: array
                                cpuTaints:
                                  description: cpuTaints are put on nodes without
                                    GPUs.
                                  items:
                                    description: NodeTaint is a taint for ordered
                                      nodes.
                                    properties:
                                      effect:
                                        default: NoSchedule
                                        description: effect is what befalls pods that
                                          do not tolerate it.
                                        enum:
                                        - NoSchedule
                                        - NoExecute
                                        - PreferNoSchedule
                                        type: string
                                      key:
                                        description: key is the taint's key.
                                        type: string
                                      value:
                                        description: value is the taint's value.
                                        type: string
                                    type: object
                                  type: array
                                gpuNodeAnnotations:
                                  additionalProperties:
                                    type: string
                                  description: gpuNodeAnnotations are put on GPU nodes.
                                  type: object
                                gpuNodeLabels:
                                  additionalProperties:
                                    type: string
                                  description: gpuNodeLabels are put on GPU nodes.
                                  type: object
                                gpuRequirements:
                                  description: gpuRequirements narrow the choice of
                                    GPU nodes.
                                  items:
                                    description: NodeRequirement narrows the choice
                                      of nodes to order.
                                    properties:
                                      key:
                                        description: key is the property to test.
                                        enum:
                                        - node.kubernetes.io/instance-type
                                        - kubernetes.io/arch
                                        - kubernetes.io/os
                                        - topology.kubernetes.io/region
                                        - topology.kubernetes.io/zone
                                        - karpenter.sh/capacity-type
                                        - tensor-fusion.ai/gpu-vendor
                                        - tensor-fusion.ai/gpu-instance-family
                                        - tensor-fusion.ai/gpu-instance-size
                                        type: string
                                      operator:
                                        default: In
                                        description: operator relates the property
                                          to the values.
                                        enum:
                                        - In
                                        - Exists
                                        - DoesNotExist
                                        - Gt
                                        - Lt
                                        type: string
                                      values:
                                        description: values are what the property
                                          is tested against.
                                        items:
                                          type: string
                                        type: array
                                    type: object
                                  type: array
                                gpuTaints:
                                  description: gpuTaints are put on GPU nodes.
                                  items:
                                    description: NodeTaint is a taint for ordered
                                      nodes.
                                    properties:
                                      effect:
                                        default: NoSchedule
                                        description: effect is what befalls pods that
                                          do not tolerate it.
                                        enum:
                                        - NoSchedule
                                        - NoExecute
                                        - PreferNoSchedule
                                        type: string
                                      key:
                                        description: key is the taint's key.
                                        type: string
                                      value:
                                        description: value is the taint's value.
                                        type: string
                                    type: object
                                  type: array
                                instanceTypes:
                                  description: instanceTypes add to and correct what
                                    is known of the cloud's instance types and prices.
                                  items:
                                    description: |-
                                      InstanceType describes a kind of machine that a pool may order. For one that
                                      is known already, only the fields that are set take effect.
                                    properties:
                                      arch:
                                        description: arch is its processor's architecture,
                                          amd64 for a new type that names none.
                                        enum:
                                        - amd64
                                        - arm64
                                        type: string
                                      costPerHour:
                                        description: costPerHour is its price on demand,
                                          in dollars.
                                        type: string
                                      cpu:
                                        description: cpu counts its cores.
                                        maxItems: 0
                                        maxProperties: 0
                                        maximum: 1000000000000000000
                                        minItems: 1
                                        minProperties: 1
                                        minimum: 0
                                        not:
                                          enum:
                                          - true
                                          - false
                                        pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                        x-kubernetes-preserve-unknown-fields: true
                                      gpuCount:
                                        description: gpuCount counts its cards.
                                        format: int32
                                        maximum: 64
                                        minimum: 1
                                        type: integer
                                      gpuMemory:
                                        description: gpuMemory is what programs can
                                          use of one card.
                                        maxItems: 0
                                        maxProperties: 0
                                        maximum: 1000000000000000000
                                        minItems: 1
                                        minProperties: 1
                                        minimum: 0
                                        not:
                                          enum:
                                          - true
                                          - false
                                        pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                        x-kubernetes-preserve-unknown-fields: true
                                      gpuModel:
                                        description: gpuModel is its cards' alias
                                          or product name in the table of models.
                                        type: string
                                      memory:
                                        description: memory is its main memory.
                                        maxItems: 0
                                        maxProperties: 0
                                        maximum: 1000000000000000000
                                        minItems: 1
                                        minProperties: 1
                                        minimum: 0
                                        not:
                                          enum:
                                          - true
                                          - false
                                        pattern: ^(?<an_amount_of_0_or_more_such_as_10_or_500m_or_4Gi>\+?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                                        x-kubernetes-preserve-unknown-fields: true
                                      name:
                                        description: name is the cloud's name for
                                          it.
                                        maxLength: 63
                                        minLength: 1
                                        type: string
                                      spotCostPerHour:
                                        description: spotCostPerHour is its price
                                          as a spot instance, in dollars.
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                karpenterNodeClassRef:
                                  description: karpenterNodeClassRef names a node
                                    class of Karpenter's.
                                  properties:
                                    group:
                                      description: group is the class's API group.
                                      type: string
                                    kind:
                                      description: kind is the class's kind.
                                      type: string
                                    name:
                                      description: name is the class's name.
                                      type: string
                                    version:
                                      description: version is the class's API version.
                                      type: string
                                  required:
                                  - group
                                  - kind
                                  - name
                                  - version
                                  type: object
                                nodeClass:
                                  description: nodeClass names a GPUNodeClass.
                                  type: string
                              type: object
                            nodeSelector:
                              description: nodeSelector adopts nodes of the default
                                vendor.
                              properties:
                                nodeSelectorTerms:
                                  description: Required. A list of node selector terms.
                                    The terms are ORed.
                                  items:
                                    description: |-
                                      A null or empty node selector term matches no objects. The requirements of
                                      them are ANDed.
                                      The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                                    properties:
                                      matchExpressions:
                                        description: A list of node selector requirements
                                          by node's labels.
                                        items:
                                          description: |-
                                            A node selector requirement is a selector that contains values, a key, and an operator
                                            that relates the key and values.
                                          properties:
                                            key:
                                              description: The label key that the
                                                selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                Represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                              type: string
                                            values:
                                              description: |-
                                                An array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. If the operator is Gt or Lt, the values
                                                array must have a single element, which will be interpreted as an integer.
                                                This array is replaced during a strategic merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      matchFields:
                                        description: A list of node selector requirements
                                          by node's fields.
                                        items:
                                          description: |-
                                            A node selector requirement is a selector that contains values, a key, and an operator
                                            that relates the key and values.
                                          properties:
                                            key:
                                              description: The label key that the
                                                selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                Represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                              type: string
                                            values:
                                              description: |-
                                                An array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. If the operator is Gt or Lt, the values
                                                array must have a single element, which will be interpreted as an integer.
                                                This array is replaced during a strategic merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - nodeSelectorTerms
                              type: object
                              x-kubernetes-map-type: atomic
                            provisioningMode:
                              default: AutoSelect
                              description: provisioningMode is where the nodes come
                                from.
                              enum:
                              - AutoSelect
                              - Provisioned
                              - Karpenter
                              type: string
                          type: object
                        qosConfig:
                          description: qosConfig sets the default QoS level and the
                            levels' prices.
                          properties:
                            defaultQoS:
                              description: defaultQoS is the level of pods that neither
                                name nor imply one.
                              enum:
                              - low
                              - medium
                              - high
                              - critical
                              type: string
                            definitions:
                              description: definitions describe the levels.
                              items:
                                description: QoSDefinition describes a QoS level.
                                properties:
                                  description:
                                    description: description says what the level is
                                      for.
                                    type: string
                                  name:
                                    description: name is the level.
                                    enum:
                                    - low
                                    - medium
                                    - high
                                    - critical
                                    type: string
                                  priority:
                                    description: priority ranks the level, highest
                                      first.
                                    format: int64
                                    type: integer
                                type: object
                              type: array
                            evictionProtectionPriceRatio:
                              default: "1.2"
                              description: evictionProtectionPriceRatio multiplies
                                a pod's price while it is protected from eviction.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: must be a number of 0 or more, such as '1.5'
                                rule: size(self) == 0 || self.matches('^([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$')
                            pricing:
                              description: pricing prices the levels.
                              items:
                                description: QoSPricing prices a QoS level.
                                properties:
                                  limitsOverRequests:
                                    default: "1"
                                    description: limitsOverRequests is the share of
                                      those prices charged between request and limit.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a number of 0 or more, such
                                        as '1.5'
                                      rule: size(self) == 0 || self.matches('^([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$')
                                  qos:
                                    description: qos is the level.
                                    enum:
                                    - low
                                    - medium
                                    - high
                                    - critical
                                    type: string
                                  requests:
                                    description: requests are the prices of what is
                                      reserved.
                                    properties:
                                      perFP16TFlopsPerHour:
                                        default: $0.0069228
                                        description: perFP16TFlopsPerHour is the price
                                          of one TFLOPS.
                                        type: string
                                      perGBOfVRAMPerHour:
                                        default: $0.01548
                                        description: perGBOfVRAMPerHour is the price
                                          of one GiB of VRAM.
                                        type: string
                                    type: object
                                type: object
                              maxItems: 64
                              type: array
                          type: object
                        schedulingConfigTemplate:
                          description: schedulingConfigTemplate names the pool's SchedulingConfigTemplate.
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-validations:
                - message: each pool must have a name of its own
                  rule: self.all(a, !has(a.name) || self.exists_one(b, has(b.name)
                    && b.name == a.name))
            type: object
          status:
            description: TensorFusionClusterStatus sums up a cluster's pools.
            properties:
              allocatedTFlopsPercent:
                description: allocatedTFlopsPercent is the share of compute that is
                  reserved.
                type: string
              allocatedVRAMPercent:
                description: allocatedVRAMPercent is the share of memory that is reserved.
                type: string
              availableTFlops:
                description: availableTFlops is the cards' compute that is not reserved.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
              availableVRAM:
                description: availableVRAM is the cards' memory that is not reserved.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
              cloudVendorConfigHash:
                description: cloudVendorConfigHash identifies the cloud settings last
                  seen.
                type: string
              conditions:
                description: conditions explain the state.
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
              notReadyGPUPools:
                description: notReadyGPUPools names the other pools.
                items:
                  type: string
                type: array
              phase:
                default: Pending
                description: phase sums up the state.
                enum:
                - Pending
                - Running
                - Updating
                - Destroying
                - Unknown
                type: string
              potentialSavingsPerMonth:
                description: potentialSavingsPerMonth estimates what more it could
                  save.
                type: string
              readyGPUPools:
                description: readyGPUPools names the pools that are running.
                items:
                  type: string
                type: array
              retryCount:
                default: 0
                description: retryCount counts failed attempts to set the cluster
                  up.
                format: int64
                type: integer
              savedCostsPerMonth:
                description: savedCostsPerMonth estimates what sharing saves.
                type: string
              totalGPUs:
                description: totalGPUs counts the pools' GPUs.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              totalNodes:
                description: totalNodes counts the pools' nodes.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              totalPools:
                description: totalPools counts the pools.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              totalTFlops:
                description: totalTFlops is the cards' compute.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
              totalVRAM:
                description: totalVRAM is the cards' memory.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
              utilizedTFlopsPercent:
                description: utilizedTFlopsPercent is the share of compute in use.
                type: string
              utilizedVRAMPercent:
                description: utilizedVRAMPercent is the share of memory in use.
                type: string
              virtualAvailableTFlops:
                description: virtualAvailableTFlops is what remains of the virtual
                  compute.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
              virtualAvailableVRAM:
                description: virtualAvailableVRAM is what remains of the virtual memory.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
              virtualTFlops:
                description: virtualTFlops is the compute on offer with oversubscription.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
              virtualVRAM:
                description: virtualVRAM is the memory on offer with oversubscription.
                maxItems: 0
                maxProperties: 0
                maximum: 1000000000000000000
                minItems: 1
                minProperties: 1
                minimum: -1000000000000000000
                not:
                  enum:
                  - true
                  - false
                pattern: ^(?<an_amount_such_as_10_or_500m_or_4Gi>[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?)$
                x-kubernetes-preserve-unknown-fields: true
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
