# A fraction beside nvidia.com/gpu, from which KubeRay and Kubeflow Trainer size their jobs.
# It needs no label. The webhook replaces all three resources with a claim.
apiVersion: v1
kind: Pod
metadata:
  name: by-resources
spec:
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
  terminationGracePeriodSeconds: 1
  containers:
  - name: main
    image: localhost/gpu-probe:dev
    command: [sleep, "86400"]
    resources:
      limits:
        nvidia.com/gpu: 1
        tensor-fusion.ai/tflops: 10
        tensor-fusion.ai/vram: 4Gi
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
