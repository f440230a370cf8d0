{{- $console := .Values.console | default dict }}
{{- if and .Values.controller.enabled $console.enabled }}
{{- $name := "tensor-fusion-console" }}
{{- $operator := "tensor-fusion-operator" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: {{ $operator }}}
  ports:
  # Without console.allowPlainHTTP, only a port-forward reaches it.
  - {name: console, port: 8083, protocol: TCP, targetPort: console}
  {{- if $console.tlsSecret }}
  - {name: https, port: 443, protocol: TCP, targetPort: console-tls, appProtocol: https}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
{{ include "tensor-fusion.binding" (dict "root" . "account" $operator "role" $name) }}
---
# The chart binds it to nobody. With a RoleBinding, it shows one namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-viewer
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [tensor-fusion.ai]
  resources: [gpuresourcequotas, gpupools]
  verbs: [list]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list]
- apiGroups: [console.tensor-fusion.ai]
  resources: [clusters]
  verbs: [get]
{{- with $console.clusters }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-summaries
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" $ | nindent 4 }}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  {{- range . }}
  - tensor-fusion-cluster-{{ . }}
  {{- end }}
  verbs: [get, patch]
---
{{ include "tensor-fusion.binding" (dict "root" $ "account" $operator "role" (print $name "-summaries") "namespace" $.Release.Namespace) }}
{{- end }}
{{- range $cluster := $console.clusters }}
{{- $account := print "tensor-fusion-cluster-" $cluster }}
---
# The operator keeps the cluster's last summary in it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" $ | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" $ | nindent 4 }}
automountServiceAccountToken: false
---
# Kubernetes puts a token in it, which lasts until the Secret is deleted.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" $ | nindent 4 }}
  annotations: {kubernetes.io/service-account.name: {{ $account }}}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" $ | nindent 4 }}
rules:
- apiGroups: [console.tensor-fusion.ai]
  resources: [clusters]
  resourceNames: [{{ quote $cluster }}]
  verbs: [report]
---
{{ include "tensor-fusion.binding" (dict "root" $ "account" $account "role" $account "namespace" $.Release.Namespace) }}
{{- end }}
{{- end }}
