{{- if .Values.controller.enabled }}
{{- $name := "tensor-fusion-gang-owners" }}
# What tells the size of a gang across owners, and the shape of its members that do
# not exist yet. None of these kinds needs to be installed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
rules:
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get]
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [get]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [get]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get]
---
{{ include "tensor-fusion.binding" (dict "root" . "account" "tensor-fusion-operator" "role" $name) }}
{{- end }}
