apiVersion: tensor-fusion.ai/v1
kind: GPUNode
metadata:
  name: full
spec:
  claimLimits:
  - {uid: uid-1, claim: team/a, tflops: '200', computePercent: '25', vram: 8Gi}
  cloudVendorParam: cloud-vendor-param
  costPerHour: '42'
  forms:
  - {uuid: GPU-1, isolation: soft}
  gpuCardIndices:
  - 2
  manageMode: Manual
  settings:
    autoFreeze:
    - {qos: low, freezeToMemTTL: 5m0s, freezeToDiskTTL: 24h0m0s}
    isolationMode: shared
    isolationPolicy: Static
    pool: inference
    slotsPerGPU: 16
    tflopsOversellRatio: 300
    vramExpandToHostDisk: 70
    vramExpandToHostMem: 50
status:
  allocatedPods:
    gpu-1:
    - isExternal: true
      limits:
        compute: '25'
        tflops: '120'
        vram: 16Gi
      name: example
      namespace: research
      qos: low
      requests:
        compute: '25'
        tflops: '120'
        vram: 16Gi
      uid: uid
  availableTFlops: '120'
  availableVRAM: 16Gi
  conditions:
  - type: Ready
    status: 'True'
    reason: AsPlanned
    message: All is well
    observedGeneration: 1
    lastTransitionTime: '2026-03-01T12:00:00Z'
  hypervisorStatus:
    hypervisorState: hypervisor-state
    hypervisorVersion: hypervisor-version
    lastHeartbeatTime: '2026-03-01T12:00:00Z'
  loadedModels:
  - loaded-models
  managedGPUDeviceIDs:
  - managed-gpudevice-ids
  managedGPUs: 2
  nodeInfo:
    dataDiskSize: 16Gi
    ramSize: 16Gi
  observedGeneration: 2
  phase: Provisioning
  totalGPUPods: 2
  totalGPUs: 2
  totalTFlops: '120'
  totalVRAM: 16Gi
  virtualAvailableTFlops: '120'
  virtualAvailableVRAM: 16Gi
  virtualTFlops: '120'
  virtualVRAM: 16Gi
