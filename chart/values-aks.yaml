# AKS, with the driver that it installs on Ubuntu or Azure Linux. See docs/platforms.md.

# AKS sets this label on nodes of a size with NVIDIA's GPUs.
initialGpuNodeLabelSelector: kubernetes.azure.com/accelerator=nvidia

driver:
  roots: [/]

controller:
  admissionWebhooks:
    annotations:
      # AKS would otherwise rewrite the webhooks' namespace selectors, and the next upgrade would conflict with that.
      admissions.enforcer/disabled: "true"
