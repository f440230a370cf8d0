# Beside NVIDIA's GPU Operator, with its device plugin off. See docs/platforms.md.

# The GPU Operator sets this label. Never select by one of its nvidia.com/gpu.deploy labels:
# a driver upgrade pauses those, and evicted pods cannot end without the plugin.
initialGpuNodeLabelSelector: nvidia.com/gpu.present=true

driver:
  # Its driver container's root, and the host's for nodes that came with a driver.
  roots: [/run/nvidia/driver, /]

controller:
  # The container toolkit's pod reconfigures and restarts the runtime of a new node.
  compatibleWithNvidiaContainerToolkit: true
