# Serving, kept by the vision team.
apiVersion: v1
kind: ConfigMap
metadata: {name:   settings}

data:
    mode:  'yes'   # odd spacing, and a größe
---
apiVersion: tensor-fusion.ai/v1
kind: WorkloadProfile
metadata: {name: small, namespace: vision}
spec:
  poolName: inference
  resources:
    requests: {tflops: "10", vram: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web # the front
  namespace: vision
  labels: &labels
    app: web
    tensor-fusion.ai/enabled: "true"
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: *labels
      annotations:
        # Sized for the small model.
        tensor-fusion.ai/workload-profile: small
        tensor-fusion.ai/tflops-limit: "20"
        tensor-fusion.ai/inject-container: main
        tensor-fusion.ai/eviction-protection: 10m
        prometheus.io/scrape: "true"
    spec:
      schedulerName: tensor-fusion-scheduler
      automountServiceAccountToken: no
      containers:
        - &main
          name: main
          image: web:1.10
          args:
            - >
              one line
                indented
              last
          resources: &size
            limits: {cpu: 0.5, memory: 1024Mi}
        - <<: *main
          name: logs
          resources: *size
      volumes:
        - {name: keys, secret: {secretName: keys, defaultMode: 0400}}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: 0 3 * * *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: a
            image: train
            command:
            - |
              echo start
              --- not a marker
            resources:
              limits:
                nvidia.com/gpu: 1
                nvidia.com/gpumem: 3000 # HAMi's
                cpu: 2
          - name: b
            image: train
            resources:
              limits:
                nvidia.com/gpu: 1
                nvidia.com/gpumem: 3000
