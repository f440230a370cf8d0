{{- range $qos, $value := dict "critical" 100000 "high" 10000 "medium" 0 }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: tensor-fusion-{{ $qos }}
value: {{ $value }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-public-gpu-info
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}-rolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}-mutating-webhook
webhooks:
- name: mpod.tensor-fusion.ai
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  clientConfig: {url: {{ quote .Values.url }}, caBundle: {{ quote .Values.caBundle }}}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  objectSelector:
    matchExpressions:
    - {key: tensor-fusion.ai/enabled, operator: In, values: ["true"]}
---
apiVersion: tensor-fusion.ai/v1
kind: ProviderConfig
metadata:
  name: nvidia-provider
  annotations: {helm.sh/resource-policy: keep}
spec:
  vendor: NVIDIA
  images: {remoteClient: their-client, remoteWorker: their-worker}
  inUseResourceNames: [nvidia.com/gpu]
  devicePluginDetection: {resourceNamePrefixes: [nvidia.com/gpu, nvidia.com/mig], usedBySystemName: nvidia-device-plugin}
---
apiVersion: tensor-fusion.ai/v1
kind: TensorFusionCluster
metadata:
  name: tensor-fusion
  annotations: {helm.sh/resource-policy: keep}
  finalizers: [tensor-fusion.ai/finalizer]
spec:
  gpuPools:
  - name: shared
    isDefault: true
    specTemplate:
      componentConfig:
        hypervisor: {image: their-hypervisor}
        worker: {image: their-worker}
      nodeManagerConfig:
        defaultVendor: NVIDIA
        nodeSelector:
          nodeSelectorTerms:
          - matchExpressions:
            - {key: nvidia.com/gpu.present, operator: In, values: ["true"]}
