{{- $values := (.Values.monitoring).dashboard | default dict }}
{{- if $values.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: tensor-fusion-dashboard
  namespace: {{ $values.namespace | default .Release.Namespace | quote }}
  labels: {{- merge (dict) ($values.labels | default (dict "grafana_dashboard" "1")) (include "tensor-fusion.labels" . | fromYaml) | toYaml | nindent 4 }}
  {{- with $values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data: {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
