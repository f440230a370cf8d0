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
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: web-gpu-96c25a
  namespace: vision
spec:
  spec:
    devices:
      config:
      - opaque:
          driver: gpu.tensor-fusion.ai
          parameters:
            apiVersion: gpu.tensor-fusion.ai/v1alpha1
            kind: GPUConfig
            limits:
              tflops: "20"
            qos: medium
      requests:
      - exactly:
          allocationMode: ExactCount
          capacity:
            requests:
              tflops: "10"
              vram: 2Gi
          count: 1
          deviceClassName: soft.tensor-fusion.ai
          selectors:
          - cel:
              expression: device.attributes["gpu.tensor-fusion.ai"].pool == "inference"
        name: gpu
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
      labels:
        app: web
      annotations:
        # Sized for the small model.
        tensor-fusion.ai/eviction-protection: 10m
        prometheus.io/scrape: "true"
    spec:
      schedulerName: default-scheduler
      automountServiceAccountToken: no
      containers:
        - name: main
          image: web:1.10
          args:
            - "one line\n  indented\nlast\n"
          resources:
            limits: {cpu: 0.5, memory: 1024Mi}
            claims:
              - name: gpu
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: CONTAINER_NAME
              value: main
        - <<:
            name: main
            image: web:1.10
            args:
              - "one line\n  indented\nlast\n"
            resources:
              limits: {cpu: 0.5, memory: 1024Mi}
          name: logs
          resources:
            limits: {cpu: 0.5, memory: 1024Mi}
      volumes:
        - {name: keys, secret: {secretName: keys, defaultMode: 0400}}
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: web-gpu-96c25a
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: nightly-gpu-d2f78e
spec:
  spec:
    devices:
      config:
      - opaque:
          driver: gpu.tensor-fusion.ai
          parameters:
            apiVersion: gpu.tensor-fusion.ai/v1alpha1
            kind: GPUConfig
            limits:
              vram: 3000Mi
            qos: medium
      constraints:
      - distinctAttribute: gpu.tensor-fusion.ai/uuid
      requests:
      - exactly:
          allocationMode: ExactCount
          capacity:
            requests:
              tflops: "0"
              vram: 3000Mi
          count: 1
          deviceClassName: soft.tensor-fusion.ai
          selectors:
          - cel:
              expression: device.attributes["gpu.tensor-fusion.ai"].vendor == "NVIDIA"
        name: gpu-0
      - exactly:
          allocationMode: ExactCount
          capacity:
            requests:
              tflops: "0"
              vram: 3000Mi
          count: 1
          deviceClassName: soft.tensor-fusion.ai
          selectors:
          - cel:
              expression: device.attributes["gpu.tensor-fusion.ai"].vendor == "NVIDIA"
        name: gpu-1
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
                cpu: 2
              claims:
              - name: gpu
                request: gpu-0
            env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: CONTAINER_NAME
              value: a
          - name: b
            image: train
            resources:
              claims:
              - name: gpu
                request: gpu-1
            env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.namespace
            - name: CONTAINER_NAME
              value: b
          resourceClaims:
          - name: gpu
            resourceClaimTemplateName: nightly-gpu-d2f78e
