# GKE Standard, on Container-Optimized OS or Ubuntu. See docs/platforms.md.
# The chart always has the ResourceQuota that GKE asks of pods with a critical priority.

# You set this label on a node pool, which turns GKE's device plugin off there.
initialGpuNodeLabelSelector: gke-no-default-nvidia-gpu-device-plugin=true

kubeletPlugin:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        # GKE sets this one on GPU nodes.
        - matchExpressions: [{key: cloud.google.com/gke-accelerator, operator: Exists}]

driver:
  # Where Google's installers put it on Container-Optimized OS and on Ubuntu.
  roots: [/home/kubernetes/bin/nvidia, /opt/nvidia]

controller:
  admissionWebhooks:
    # The control plane of a private cluster reaches pods only on 443 and this port.
    port: 10250
