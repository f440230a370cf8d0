# The Job of a TrainJob's JobSet. Trainer has copied resourcesPerNode to the container node.
apiVersion: batch/v1
kind: Job
metadata:
  name: train-node-0
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels:
        jobset.sigs.k8s.io/jobset-name: train
        jobset.sigs.k8s.io/replicatedjob-name: node
        jobset.sigs.k8s.io/job-index: "0"
    spec:
      subdomain: train
      restartPolicy: OnFailure
      containers:
      - name: node
        image: pytorch/pytorch
        env:
        - {name: PET_NNODES, value: "2"}
        - {name: PET_NPROC_PER_NODE, value: auto}
        - name: PET_NODE_RANK
          valueFrom: {fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
        ports: [{containerPort: 29500}]
        resources:
          requests: {nvidia.com/gpu: 1, tensor-fusion.ai/compute-percent: 25, tensor-fusion.ai/vram-percent: 50}
          limits: {nvidia.com/gpu: 1, tensor-fusion.ai/compute-percent: 25, tensor-fusion.ai/vram-percent: 50}
