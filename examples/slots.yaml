# A quarter of a GPU on Kubernetes 1.32 to 1.36.2: two of its eight slots.
# From 1.34 on, the apiVersion is resource.k8s.io/v1, and the request's fields go under `exactly`.
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaimTemplate
metadata:
  name: quarter-gpu
spec:
  spec:
    devices:
      requests:
      - name: gpu
        deviceClassName: soft.tensor-fusion.ai
        count: 2
      constraints:
      - matchAttribute: gpu.tensor-fusion.ai/uuid
      config:
      - opaque:
          driver: gpu.tensor-fusion.ai
          parameters:
            apiVersion: gpu.tensor-fusion.ai/v1alpha1
            kind: GPUConfig
            limits: {computePercent: 25}
---
apiVersion: v1
kind: Pod
metadata:
  name: quarter-gpu
spec:
  resourceClaims:
  - {name: gpu, resourceClaimTemplateName: quarter-gpu}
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
      claims: [{name: gpu}]
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
