{{- if .Values.controller.enabled }}
# A leader's record has room kept for pods that do not exist, until its deadline.
# tensor-fusion-gate guards it from then on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tensor-fusion-gang-member
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # These three are the defaults. Applying again would otherwise count as a change.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  matchConditions:
  - name: has-a-record
    expression: object.metadata.?annotations[?"tensor-fusion.ai/gang-member"].hasValue()
  - name: is-not-operator
    expression: request.userInfo.username != "system:serviceaccount:{{ .Release.Namespace }}:tensor-fusion-operator"
  validations:
  # The label brings a pod to the webhook, which writes the record anew.
  - expression: object.metadata.?labels[?"tensor-fusion.ai/gang"].hasValue()
    message: a pod without the label tensor-fusion.ai/gang cannot have the annotation tensor-fusion.ai/gang-member; leave that out of a copy
---
{{ include "tensor-fusion.denyBinding" (dict "root" . "name" "tensor-fusion-gang-member") }}
{{- end }}
