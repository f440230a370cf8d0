# Three ways to ask for a fraction. Each Job is charged 8Gi and no whole card, so
# under queues.yaml two of them run, and the third waits until one has finished.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: fraction}
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: soft.tensor-fusion.ai
          capacity: {requests: {tflops: "10", vram: 4Gi}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: by-claim
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      resourceClaims: [{name: gpu, resourceClaimTemplateName: fraction}]
      containers:
      - name: main
        image: localhost/gpu-probe:dev
        command: [gpu-probe, alloc, 3Gi, "60"]
        resources:
          claims: [{name: gpu}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: by-resources
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: localhost/gpu-probe:dev
        command: [gpu-probe, alloc, 3Gi, "60"]
        resources:
          limits: {nvidia.com/gpu: 1, tensor-fusion.ai/vram: 4Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: by-annotations
  labels: {kueue.x-k8s.io/queue-name: gpus}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {tensor-fusion.ai/enabled: "true"}
      annotations:
        tensor-fusion.ai/tflops-request: "10"
        tensor-fusion.ai/vram-request: 4Gi
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: localhost/gpu-probe:dev
        command: [gpu-probe, alloc, 3Gi, "60"]
