{{- $values := (.Values.monitoring).serviceMonitor | default dict }}
{{- if $values.enabled }}
{{- /* Each component's port, by the name that its pods give it. */}}
{{- $ports := dict "kubelet-plugin" (dict "name" "health" "number" 8081) }}
{{- if and .Values.controller.enabled .Values.controller.metricsPort }}
{{- $_ := set $ports "operator" (dict "name" "metrics" "number" .Values.controller.metricsPort) }}
{{- end }}
{{- range $component, $port := $ports }}
{{- $name := print "tensor-fusion-" $component }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ $.Release.Namespace }}
  labels:
    app.kubernetes.io/name: {{ $name }}
    app.kubernetes.io/component: metrics
    {{- include "tensor-fusion.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports:
  - {name: metrics, port: {{ $port.number }}, targetPort: {{ $port.name }}, protocol: TCP}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge (dict) ($values.labels | default dict) (include "tensor-fusion.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  # The rules and the dashboard know the jobs by these names.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}, app.kubernetes.io/component: metrics}
  endpoints:
  - port: metrics
    {{- with $values.interval }}
    interval: {{ . }}
    {{- end }}
    relabelings:
    - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- end }}
