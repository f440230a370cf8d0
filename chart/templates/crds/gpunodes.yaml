# Code generated from api/v1 by make generate. DO NOT EDIT.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: gpunodes.tensor-fusion.ai
spec:
  group: tensor-fusion.ai
  names:
    categories:
    - tensor-fusion
    kind: GPUNode
    listKind: GPUNodeList
    plural: gpunodes
    singular: gpunode
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.settings.pool
      name: Pool
      type: string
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
    - jsonPath: .status.totalGPUPods
      name: Pods
      type: integer
    - jsonPath: .status.virtualTFlops
      name: Virtual TFLOPS
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          GPUNode shows a node's GPUs and carries its pool's settings to it. The operator makes one
          for each node of a pool, named as the node.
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
            description: GPUNodeSpec says how a node's GPUs are offered.
            properties:
              claimLimits:
                description: |-
                  claimLimits are the limits of soft claims that were changed after allocation. The operator
                  writes them and the node's plugin enforces them.
                items:
                  description: |-
                    ClaimLimits replace a claim's own limits on each of its soft GPUs. An absent one keeps the
                    claim's own.
                  properties:
                    claim:
                      description: claim is its namespace/name.
                      type: string
                    computePercent:
                      description: computePercent caps compute as a share of the card,
                        unless TFLOPS is set.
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
                      description: tflops caps compute.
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
                    uid:
                      description: uid identifies the ResourceClaim.
                      type: string
                    vram:
                      description: vram caps device memory.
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
                  required:
                  - uid
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - uid
                x-kubernetes-list-type: map
              cloudVendorParam:
                description: cloudVendorParam records how the node was ordered.
                type: string
              costPerHour:
                description: costPerHour is the node's price.
                type: string
              forms:
                description: |-
                  forms say whether each GPU is offered whole or as slots, on a cluster that cannot share a
                  device. The queue writes them, and a GPU follows once it is empty. One without an entry is whole.
                items:
                  description: GPUForm is how one GPU is to be offered.
                  properties:
                    isolation:
                      description: isolation is shared for the whole card, or else
                        the mode of its slots.
                      enum:
                      - shared
                      - soft
                      - hard
                      type: string
                    uuid:
                      description: uuid is the GPU's.
                      type: string
                  required:
                  - isolation
                  - uuid
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - uuid
                x-kubernetes-list-type: map
              gpuCardIndices:
                description: gpuCardIndices picks the cards to offer. Empty means
                  all.
                items:
                  format: int32
                  maximum: 2147483647
                  minimum: 0
                  type: integer
                type: array
              manageMode:
                default: AutoSelect
                description: manageMode is how the node joined its pool.
                enum:
                - Manual
                - AutoSelect
                - Provisioned
                type: string
              settings:
                description: |-
                  settings are written by the operator and read by the node's plugin. Without them the node
                  has no pool, oversells nothing and has the Dynamic policy.
                properties:
                  autoFreeze:
                    description: autoFreeze lists the QoS levels whose idle claims
                      are frozen.
                    items:
                      description: FreezeRule says when the idle claims of a QoS level
                        leave the GPU.
                      properties:
                        freezeToDiskTTL:
                          description: freezeToDiskTTL is the idle time before it
                            moves to disk. Unset means never.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration in h, m or s, such as 30s,
                              5m or 1h30m
                            rule: self.matches('^(0|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smh]))+)$')
                              && duration(self) >= duration('0s')
                        freezeToMemTTL:
                          description: freezeToMemTTL is the idle time before VRAM
                            moves to the node's memory. Unset means never.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration in h, m or s, such as 30s,
                              5m or 1h30m
                            rule: self.matches('^(0|([0-9]*[.]?[0-9]+(ns|us|µs|ms|[smh]))+)$')
                              && duration(self) >= duration('0s')
                        qos:
                          description: qos is the level.
                          enum:
                          - low
                          - medium
                          - high
                          - critical
                          type: string
                      required:
                      - qos
                      type: object
                    maxItems: 4
                    type: array
                    x-kubernetes-list-map-keys:
                    - qos
                    x-kubernetes-list-type: map
                  isolationMode:
                    description: isolationMode is the node's one mode beside shared,
                      under the Static policy.
                    enum:
                    - shared
                    - soft
                    - hard
                    - partitioned
                    type: string
                  isolationPolicy:
                    description: isolationPolicy is how the GPUs get their isolation
                      mode. Unset means Dynamic.
                    enum:
                    - Static
                    - Dynamic
                    type: string
                  pool:
                    description: pool is the devices' pool attribute.
                    maxLength: 253
                    type: string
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
                  tflopsOversellRatio:
                    description: |-
                      tflopsOversellRatio is the compute offered on soft devices, in percent of the card's. Unset
                      means 100.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a percentage from 100 to 100000
                      rule: self >= 100 && self <= 100000
                  vramExpandToHostDisk:
                    description: vramExpandToHostDisk is the percentage of the node's
                      disk that may back VRAM.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a percentage from 0 to 100
                      rule: self >= 0 && self <= 100
                  vramExpandToHostMem:
                    description: vramExpandToHostMem is the percentage of the node's
                      memory that may back VRAM.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                    x-kubernetes-validations:
                    - message: must be a percentage from 0 to 100
                      rule: self >= 0 && self <= 100
                type: object
            type: object
          status:
            description: GPUNodeStatus sums up a node's GPUs.
            properties:
              allocatedPods:
                additionalProperties:
                  items:
                    description: GPUPod is a pod that holds a GPU.
                    properties:
                      isExternal:
                        description: isExternal is whether a device plugin gave it
                          the GPU.
                        type: boolean
                      limits:
                        description: limits cap its use of the GPU.
                        properties:
                          compute:
                            description: compute is a percentage of one card.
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
                          tflops:
                            description: tflops is dense FP16 compute.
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
                          vram:
                            description: vram is device memory, such as 4Gi.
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
                      name:
                        description: name is the pod's name.
                        type: string
                      namespace:
                        description: namespace is the pod's namespace.
                        type: string
                      qos:
                        description: qos is its QoS level.
                        enum:
                        - low
                        - medium
                        - high
                        - critical
                        type: string
                      requests:
                        description: requests are what it has reserved of the GPU.
                        properties:
                          compute:
                            description: compute is a percentage of one card.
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
                          tflops:
                            description: tflops is dense FP16 compute.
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
                          vram:
                            description: vram is device memory, such as 4Gi.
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
                      uid:
                        description: uid is the pod's UID.
                        type: string
                    type: object
                  type: array
                description: allocatedPods lists those pods by the name of the GPU.
                type: object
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
              hypervisorStatus:
                description: hypervisorStatus describes TensorFusion's node agent.
                properties:
                  hypervisorState:
                    description: hypervisorState is the agent's state.
                    type: string
                  hypervisorVersion:
                    description: hypervisorVersion is the agent's version.
                    type: string
                  lastHeartbeatTime:
                    description: lastHeartbeatTime is when the agent last reported.
                    format: date-time
                    type: string
                type: object
              loadedModels:
                description: loadedModels names the models that the node has loaded.
                items:
                  type: string
                type: array
              managedGPUDeviceIDs:
                description: managedGPUDeviceIDs identifies the GPUs on offer.
                items:
                  type: string
                type: array
              managedGPUs:
                description: managedGPUs counts the GPUs on offer.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              nodeInfo:
                description: nodeInfo describes the machine.
                properties:
                  dataDiskSize:
                    description: dataDiskSize is its disk.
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
                  ramSize:
                    description: ramSize is its memory.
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
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              phase:
                default: Pending
                description: phase sums up the state.
                enum:
                - Pending
                - Provisioning
                - Migrating
                - Running
                - Succeeded
                - Failed
                - Unknown
                - Destroying
                type: string
              totalGPUPods:
                description: totalGPUPods counts the pods that hold GPUs.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              totalGPUs:
                description: totalGPUs counts the node's GPUs.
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
