{{- if .Values.controller.enabled }}
{{- $name := "tensor-fusion-operator" }}
{{- $issuesCertificate := not .Values.controller.admissionWebhooks.certManager.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- range $key, $value := . }}
    {{ quote $key }}: {{ toString $value | quote }}
    {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
rules:
# It deletes only its placeholders and workers, and gated pods that their controller must create again.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
# The queue nominates nodes, says why pods wait, preempts, and rolls back gangs.
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [tensor-fusion.ai]
  resources: [gpuresourcequotas/status]
  verbs: [update]
# What a pod's annotations, priority and migration depend on.
- apiGroups: [tensor-fusion.ai]
  resources: [workloadprofiles, gpupools]
  verbs: [get, list, watch]
- apiGroups: [tensor-fusion.ai]
  resources: [gpuresourcequotas, providerconfigs]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  {{- if not (.Values.kueue).enabled }}
  resourceNames: [ascend]
  {{- end }}
  verbs: [get]
# While HAMi's webhook is there, its pods are left to it.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  verbs: [list]
# The policy tensor-fusion-quota-label confines the patch to one label.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch, patch]
# Workloads, and the way from a pod to its Deployment or CronJob and its gang's size.
- apiGroups: [tensor-fusion.ai]
  resources: [tensorfusionworkloads]
  verbs: [get, list, watch, create, update]
- apiGroups: [tensor-fusion.ai]
  resources: [tensorfusionworkloads/status]
  verbs: [update]
- apiGroups: [apps]
  resources: [replicasets, deployments, statefulsets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get, list, watch, create, patch, update]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaimtemplates, resourceslices, deviceclasses]
  verbs: [list, watch]
# Remote workers, and the keys of their connections, which it never reads.
# The policy tensor-fusion-remote-writes confines both to those.
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, update]
- apiGroups: [tensor-fusion.ai]
  resources: [tensorfusionconnections]
  verbs: [list, watch, create, delete]
- apiGroups: [tensor-fusion.ai]
  resources: [tensorfusionconnections/status]
  verbs: [update]
# An annotation on a class makes the scheduler try again the pods that it rejected.
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses]
  resourceNames: [soft.tensor-fusion.ai]
  verbs: [patch]
# Pools, and the objects that show their nodes.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [tensor-fusion.ai]
  resources: [gpupools, gpunodes, gpus]
  verbs: [list, watch, create, update, delete]
- apiGroups: [tensor-fusion.ai]
  resources: [tensorfusionclusters/status, gpupools/status, gpunodes/status, gpus/status]
  verbs: [update]
# Compaction and defragmentation close a node, and look at it afresh before they act.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, patch]
- apiGroups: [tensor-fusion.ai]
  resources: [gpunodes]
  verbs: [get]
# Orders for nodes. An ordered node is labelled, and in the end cordoned and removed.
- apiGroups: [tensor-fusion.ai]
  resources: [gpunodeclaims]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [tensor-fusion.ai]
  resources: [gpunodeclaims/status]
  verbs: [update]
- apiGroups: [tensor-fusion.ai]
  resources: [gpunodeclasses]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch, delete]
- apiGroups: [karpenter.sh]
  resources: [nodeclaims]
  verbs: [get, create, delete]
# What DaemonSets will take of a node that is yet to be ordered.
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
# The chart's defaults, under whatever names they have had.
- apiGroups: [tensor-fusion.ai]
  resources: [tensorfusionclusters, providerconfigs, schedulingconfigtemplates]
  verbs: [list, watch, create, patch, delete]
# TensorFusion's finalizer on a deleted object, and the label of a workload that it made.
- apiGroups: [tensor-fusion.ai]
  resources: [gpupools, gpunodes, gpus, tensorfusionworkloads, tensorfusionconnections]
  verbs: [patch]
{{- if (.Values.takeover).enabled }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [{{ quote .Values.takeover.webhook }}]
  verbs: [list, watch, update]
{{- end }}
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- if $issuesCertificate }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [tensor-fusion-webhook]
  verbs: [list, watch, update]
{{- end }}
---
{{ include "tensor-fusion.binding" (dict "root" . "account" $name "role" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
rules:
# Leader election. A create cannot be limited by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ $name }}]
  verbs: [get, update]
# Placeholders, which make an autoscaler grow a node group.
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [tensor-fusion-defaults]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [tensor-fusion-sys-public-gpu-info]
  verbs: [get]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [tensor-fusion-connections]
  verbs: [get]
{{- if $issuesCertificate }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [tensor-fusion-webhook]
  verbs: [list, watch, update]
{{- end }}
---
{{ include "tensor-fusion.binding" (dict "root" . "account" $name "role" $name "namespace" .Release.Namespace) }}
{{- end }}
