# A worker as KubeRay makes it. It has taken --num-gpus from the limit nvidia.com/gpu.
# Its owner is left out, or the garbage collector would delete it for want of that RayCluster.
apiVersion: v1
kind: Pod
metadata:
  name: cluster-gpu-group-worker-x7k2p
  labels:
    app.kubernetes.io/created-by: kuberay-operator
    app.kubernetes.io/name: kuberay
    ray.io/cluster: cluster
    ray.io/group: gpu-group
    ray.io/identifier: cluster-worker
    ray.io/is-ray-node: "yes"
    ray.io/node-type: worker
spec:
  initContainers:
  - name: wait-gcs-ready
    image: rayproject/ray
    resources:
      limits: {cpu: 200m, memory: 256Mi}
  containers:
  - name: ray-worker
    image: rayproject/ray
    command: [/bin/bash, -c, --]
    args: [ray start --address=cluster-head-svc:6379 --block --num-cpus=2 --num-gpus=2]
    resources:
      limits: {cpu: 2, memory: 4Gi, nvidia.com/gpu: 2, tensor-fusion.ai/tflops: 20, tensor-fusion.ai/vram: 4Gi}
    volumeMounts: [{name: shared-mem, mountPath: /dev/shm}]
  - {name: fluentbit, image: fluent/fluent-bit}
  volumes: [{name: shared-mem, emptyDir: {medium: Memory}}]
