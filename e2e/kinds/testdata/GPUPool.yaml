apiVersion: tensor-fusion.ai/v1
kind: GPUPool
metadata:
  name: full
  annotations:
    tensor-fusion.ai/is-default-pool: 'true'
spec:
  capacityConfig:
    slotsPerGPU: 16
    maxResources:
      cpu: '120'
      memory: 16Gi
      tflops: '120'
      vram: 16Gi
    minResources:
      cpu: '120'
      memory: 16Gi
      tflops: '120'
      vram: 16Gi
    oversubscription:
      tflopsOversellRatio: 300
      vramExpandToHostDisk: 30
      vramExpandToHostMem: 30
    warmResources:
      cpu: '120'
      memory: 16Gi
      tflops: '120'
      vram: 16Gi
  componentConfig:
    client:
      embeddedModeImage: example.com/component:1
      image: example.com/component:1
      operatorEndpoint: http://operator.example.com
      patchEmbeddedWorkerToPod:
        free:
          form:
          - 1
          - two
      patchToContainer:
        free:
          form:
          - 1
          - two
      patchToEmbeddedWorkerContainer:
        free:
          form:
          - 1
          - two
      patchToPod:
        free:
          form:
          - 1
          - two
      remoteModeImage: example.com/component:1
    hypervisor:
      enableVector: true
      image: example.com/component:1
      podTemplate:
        free:
          form:
          - 1
          - two
      portNumber: 9000
      vectorImage: example.com/component:1
    nodeDiscovery:
      image: example.com/component:1
      podTemplate:
        free:
          form:
          - 1
          - two
    worker:
      image: example.com/component:1
      podTemplate:
        free:
          form:
          - 1
          - two
  defaultUsingLocalGPU: true
  nodeManagerConfig:
    defaultIsolationMode: shared
    defaultVendor: Ascend
    isolationModeRules:
    - mode: shared
      selector:
        matchExpressions:
        - key: example.com/tier
          operator: In
          values:
          - gold
        matchLabels:
          team: vision
    multiVendorNodeSelector:
      Ascend:
        nodeSelectorTerms:
        - matchExpressions:
          - key: example.com/tier
            operator: In
            values:
            - gold
          matchFields:
          - key: metadata.name
            operator: In
            values:
            - node-1
    nodeCompaction:
      defrag:
        dryRun: true
        evictWithoutBudget: true
        minPodAge: 45m
        enabled: true
        evictedPodMarkerTTL: 45m
        maxDuration: 45m
        schedule: 30 1 * * 6
        sourceNodeMarkerTTL: 45m
        timezone: Europe/Oslo
        utilizationThresholdPercent: 30
      minNodeAge: 45m
      period: 45m
    nodePoolRollingUpdatePolicy:
      autoUpdateClient: true
      autoUpdateHypervisor: true
      autoUpdateWorker: true
      batchInterval: 45m
      batchPercentage: 30
      maintenanceWindow:
        includes:
        - 0 2 * * 0
      maxDuration: 45m
    nodeGroups:
    - costPerHour: "0.85"
      cpu: "8"
      gpuCount: 1
      gpuMemory: 22Gi
      gpuModel: L4
      memory: 32Gi
      name: l4
      nodeLabels:
        example.com/group: l4
      nodeTaints:
      - effect: NoExecute
        key: example.com/gpu
        value: present
    nodeProvisioner:
      instanceTypes:
      - arch: arm64
        costPerHour: "0.85"
        cpu: "8"
        gpuCount: 1
        gpuMemory: 22Gi
        gpuModel: L4
        memory: 32Gi
        name: g6.2xlarge
        spotCostPerHour: "0.4"
      budget:
        budgetExceedStrategy: AlertAndTerminateVM
        budgetPerDay: '42'
        budgetPerMonth: '42'
        budgetPerQuarter: '42'
      cpuNodeLabels:
        team: vision
      cpuRequirements:
      - key: node.kubernetes.io/instance-type
        operator: Exists
        values:
        - gold
      cpuTaints:
      - effect: NoExecute
        key: example.com/tier
        value: value
      gpuNodeAnnotations:
        team: vision
      gpuNodeLabels:
        team: vision
      gpuRequirements:
      - key: node.kubernetes.io/instance-type
        operator: Exists
        values:
        - gold
      gpuTaints:
      - effect: NoExecute
        key: example.com/tier
        value: value
      karpenterNodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: example
        version: v1
      nodeClass: node-class
    nodeSelector:
      nodeSelectorTerms:
      - matchExpressions:
        - key: example.com/tier
          operator: In
          values:
          - gold
        matchFields:
        - key: metadata.name
          operator: In
          values:
          - node-1
    provisioningMode: Provisioned
  qosConfig:
    defaultQoS: low
    definitions:
    - description: description
      name: low
      priority: 2
    evictionProtectionPriceRatio: '0.25'
    pricing:
    - limitsOverRequests: '0.25'
      qos: low
      requests:
        perFP16TFlopsPerHour: '42'
        perGBOfVRAMPerHour: '42'
  schedulingConfigTemplate: scheduling-config-template
status:
  availableTFlops: '120'
  availableVRAM: 16Gi
  budgetExceeded: day
  cluster: cluster
  componentStatus:
    client: client
    clientConfigSynced: true
    clientUpdateProgress: 2
    hypervisor: hypervisor
    hypervisorConfigSynced: true
    hypervisorUpdateProgress: 2
    worker: worker
    workerConfigSynced: true
    workerUpdateProgress: 2
  conditions:
  - type: Ready
    status: 'True'
    reason: AsPlanned
    message: All is well
    observedGeneration: 1
    lastTransitionTime: '2026-03-01T12:00:00Z'
  defrag:
    abandoned: [{node: node-3, reason: reason}]
    deadline: '2026-03-01T14:00:00Z'
    dryRun: true
    emptiedNodes: 2
    endTime: '2026-03-01T13:00:00Z'
    hourlySaving: '42'
    plan: [{node: node-1, hourlySaving: '42', moves: [{pod: default/web, node: node-2, gpus: [1]}]}]
    plannedNodes: 2
    skipped: [{node: node-4, reason: reason}]
    source: node-1
    startTime: '2026-03-01T12:00:00Z'
    trigger: '2026-03-01T12:00:00Z'
  lastCompactionTime: '2026-03-01T12:00:00Z'
  lastDefragTime: '2026-03-01T12:00:00Z'
  notReadyNodes: 2
  phase: Running
  potentialSavingsPerMonth: '42'
  provisioningPhase: Initializing
  readyNodes: 2
  runningAppsCnt: 2
  savedCostsPerMonth: '42'
  totalGPUs: 2
  totalNodes: 2
  totalTFlops: '120'
  totalVRAM: 16Gi
  virtualAvailableTFlops: '120'
  virtualAvailableVRAM: 16Gi
  virtualTFlops: '120'
  virtualVRAM: 16Gi
