{{- /* TensorFusion's release has the same three, and deletes them when it goes. */}}
{{- if not (.Values.takeover).enabled }}
{{- range $qos, $value := dict "critical" 100000 "high" 10000 "medium" 0 }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: tensor-fusion-{{ $qos }}
  labels: {{- include "tensor-fusion.labels" $ | nindent 4 }}
value: {{ $value }}
description: Pods of TensorFusion QoS {{ $qos }}.
{{- end }}
{{- end }}
