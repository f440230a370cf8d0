# A user's server as KubeSpawner makes it, from a profile with extra_labels,
# extra_annotations and extra_resource_limits. It has no owner.
apiVersion: v1
kind: Pod
metadata:
  name: jupyter-ada
  labels:
    app: jupyterhub
    component: singleuser-server
    hub.jupyter.org/username: ada
    tensor-fusion.ai/enabled: "true"
  annotations:
    hub.jupyter.org/username: ada
    tensor-fusion.ai/tflops-request: "5"
    tensor-fusion.ai/vram-request: 2Gi
spec:
  automountServiceAccountToken: false
  restartPolicy: OnFailure
  tolerations:
  - {key: hub.jupyter.org/dedicated, operator: Equal, value: user, effect: NoSchedule}
  initContainers:
  - name: block-cloud-metadata
    image: jupyterhub/k8s-network-tools
    securityContext: {privileged: true, runAsUser: 0, capabilities: {add: [NET_ADMIN]}}
  containers:
  - name: notebook
    image: jupyterhub/k8s-singleuser-sample
    args: [jupyterhub-singleuser]
    resources:
      requests: {memory: "1073741824"}
      limits: {nvidia.com/gpu: "1"}
