# EKS, with the NVIDIA variants of Amazon Linux 2023 or Bottlerocket. See docs/platforms.md.

# Amazon Linux 2023 sets this label at boot. With Bottlerocket, set it on the node group.
initialGpuNodeLabelSelector: nvidia.com/gpu.present=true

driver:
  # Both images come with the driver.
  roots: [/]

controller:
  admissionWebhooks:
    # The kubelet's port, which is among those that EKS requires even of a restricted security group.
    port: 10250
