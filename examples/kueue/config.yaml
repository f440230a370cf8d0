# Add these to the Configuration of Kueue 0.19, and restart it. Then install this
# project's chart with kueue.enabled=true. docs/kueue.md explains what is charged.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
featureGates:
  # Charges a ResourceClaimTemplate the VRAM that it asks for.
  KueueDRAIntegrationConsumableCapacity: true
  # It would charge a fraction a whole GPU too, where the chart's extendedResourceName is set.
  KueueDRAIntegrationExtendedResource: false
resources:
  # Pods with ResourceClaimTemplates of their own.
  deviceClassMappings:
  - name: nvidia.com/gpu
    deviceClassNames: [shared.tensor-fusion.ai]
  - name: tensor-fusion.ai/vram
    deviceClassNames: [soft.tensor-fusion.ai, hard.tensor-fusion.ai, partitioned.tensor-fusion.ai]
    sources:
    - capacity:
        name: vram
        driver: gpu.tensor-fusion.ai
        deviceSelector: {cel: {expression: device.driver == "gpu.tensor-fusion.ai"}}
  transformations:
  # Pods that the operator translates. It states these in their Workloads.
  - {input: tensor-fusion.ai/claimed-vram, strategy: Replace, outputs: {tensor-fusion.ai/vram: 1}}
  - {input: tensor-fusion.ai/claimed-gpus, strategy: Replace, outputs: {nvidia.com/gpu: 1}}
  # For a quota on their compute, add outputs: {tensor-fusion.ai/tflops: 1}.
  - {input: tensor-fusion.ai/claimed-tflops, strategy: Replace}
  # What their containers say is thereby charged already. The second line makes Kueue
  # add a container's count to the others, where it would overwrite them.
  - {input: tensor-fusion.ai/replaced-gpus, strategy: Replace, outputs: {nvidia.com/gpu: -1}}
  - {input: nvidia.com/gpu, strategy: Replace, outputs: {nvidia.com/gpu: 1}}
  - {input: tensor-fusion.ai/vram, strategy: Replace}
  - {input: tensor-fusion.ai/vram-percent, strategy: Replace}
  - {input: tensor-fusion.ai/tflops, strategy: Replace}
  - {input: tensor-fusion.ai/compute-percent, strategy: Replace}
  - {input: nvidia.com/gpumem, strategy: Replace}
  - {input: nvidia.com/gpumem-percentage, strategy: Replace}
  - {input: nvidia.com/gpucores, strategy: Replace}
  - {input: nvidia.com/priority, strategy: Replace}
  # Pods that ask for a whole card by its class's name.
  - {input: deviceclass.resource.kubernetes.io/shared.tensor-fusion.ai, strategy: Replace, outputs: {nvidia.com/gpu: 1}}
