# K3s, with the driver from the host's packages. See docs/platforms.md.

# K3s labels no GPU node. Start those with --node-label nvidia.com/gpu.present=true.
initialGpuNodeLabelSelector: nvidia.com/gpu.present=true

driver:
  roots: [/]

kubeletPlugin:
  # K3s keeps this outside its own data directory, whatever --data-dir says.
  kubeletDir: /var/lib/kubelet
