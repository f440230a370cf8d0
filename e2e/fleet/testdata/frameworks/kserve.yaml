# A predictor's Deployment with the containers that KServe and Knative add. It was written for HAMi.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: llm-predictor-00001-deployment
spec:
  selector:
    matchLabels: {serving.kserve.io/inferenceservice: llm}
  template:
    metadata:
      labels: {component: predictor, serving.kserve.io/inferenceservice: llm, serving.knative.dev/revision: llm-predictor-00001}
      annotations: {internal.serving.kserve.io/storage-initializer-sourceuri: "pvc://models/llm"}
    spec:
      initContainers:
      - name: storage-initializer
        image: kserve/storage-initializer
        resources:
          requests: {cpu: 100m, memory: 100Mi}
          limits: {cpu: 1, memory: 1Gi}
      containers:
      - name: kserve-container
        image: kserve/huggingfaceserver
        resources:
          requests: {cpu: 1, nvidia.com/gpu: 1, nvidia.com/gpumem: 3k, nvidia.com/gpucores: 30}
          limits: {cpu: 1, nvidia.com/gpu: 1, nvidia.com/gpumem: 3k, nvidia.com/gpucores: 30}
      - {name: queue-proxy, image: knative/queue}
      - {name: agent, image: kserve/agent}
