{{- /* A hook that runs the operator's program. Takes a dict: root, role, hook, flag and seconds. */}}
{{- define "tensor-fusion.uninstallJob" -}}
{{- $name := print "tensor-fusion-uninstall-" .role }}
{{- $container := .role }}
{{- $hook := .hook }}
{{- $flag := .flag }}
{{- $seconds := .seconds }}
{{- $scheduling := omit .root.Values.controller "affinity" }}
{{- /* The quota under which GKE admits critical pods goes with the release. */}}
{{- if eq $hook "post-delete" }}
{{- $scheduling = omit $scheduling "priorityClassName" }}
{{- end }}
{{- with .root -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ add $seconds 180 }}
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
        {{- include "tensor-fusion.labels" . | nindent 8 }}
      {{- with .Values.controller.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      nodeSelector: {{- toYaml (merge (dict "kubernetes.io/os" "linux") .Values.controller.nodeSelector) | nindent 8 }}
      {{- include "tensor-fusion.scheduling" $scheduling | trim | nindent 6 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: {{ $container }}
        {{- include "tensor-fusion.image" . | nindent 8 }}
        command: [/usr/bin/tensor-fusion-operator]
        args: [--namespace={{ .Release.Namespace }}, --{{ $flag }}={{ $seconds }}s]
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
{{- end }}

{{- /* The release is gone by then, so the sweep brings its own rights, which last no longer than it does. */}}
{{- define "tensor-fusion.sweepMetadata" -}}
name: tensor-fusion-uninstall-sweep
labels: {{- include "tensor-fusion.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{- $seconds := int (dig "waitSeconds" 60 (.Values.uninstallGuard | default dict)) }}
{{- if dig "enabled" true (.Values.uninstallGuard | default dict) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tensor-fusion-uninstall-guard
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tensor-fusion-uninstall-guard
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
rules:
- {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list]}
---
{{ include "tensor-fusion.binding" (dict "root" . "account" "tensor-fusion-uninstall-guard" "role" "tensor-fusion-uninstall-guard") }}
---
{{ include "tensor-fusion.uninstallJob" (dict "root" . "role" "guard" "hook" "pre-delete" "flag" "await-removal" "seconds" $seconds) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tensor-fusion.sweepMetadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "tensor-fusion.sweepMetadata" . | nindent 2 }}
rules:
- {apiGroups: [""], resources: [pods], verbs: [list, patch]}
- {apiGroups: [""], resources: [pods/status], verbs: [update]}
- {apiGroups: [apps], resources: [deployments], resourceNames: [tensor-fusion-operator], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "tensor-fusion.sweepMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tensor-fusion-uninstall-sweep}
subjects:
- {kind: ServiceAccount, name: tensor-fusion-uninstall-sweep, namespace: {{ .Release.Namespace | quote }}}
---
{{ include "tensor-fusion.uninstallJob" (dict "root" . "role" "sweep" "hook" "post-delete" "flag" "dismiss-waiting-pods" "seconds" 60) }}
{{- end }}
