{{- $values := (.Values.monitoring).rules | default dict }}
{{- if $values.enabled }}
{{- $disabled := $values.disabled | default list }}
{{- $scraped := and .Values.controller.enabled .Values.controller.metricsPort }}
{{- $known := list }}
{{- $groups := list }}
{{- range $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $rules := list }}
{{- range $group.rules }}
{{- $known = append $known .alert }}
{{- $_ := set .annotations "runbook_url" (replace "docs/monitoring.md" ($values.runbookURL | default "docs/monitoring.md") .annotations.runbook_url) }}
{{- if not (has .alert $disabled) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- if and $rules (or $scraped (ne $group.name "tensor-fusion-operator")) }}
{{- $groups = append $groups (set $group "rules" $rules) }}
{{- end }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $known) }}
{{- fail (printf "monitoring.rules.disabled: there is no alert %s; the alerts are %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tensor-fusion
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (dict) ($values.labels | default dict) (include "tensor-fusion.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
