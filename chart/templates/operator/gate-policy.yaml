{{- if .Values.controller.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tensor-fusion-gate
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # These three are the defaults. Applying again would otherwise count as a change.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    # Annotations can be changed through the status as well.
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE], scope: Namespaced}
  matchConditions:
  - name: is-not-operator
    expression: request.userInfo.username != "system:serviceaccount:{{ .Release.Namespace }}:tensor-fusion-operator"
  validations:
  - expression: >-
      !oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "tensor-fusion.ai/queue") ||
      object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "tensor-fusion.ai/queue")
    message: only the operator may lift the scheduling gate tensor-fusion.ai/queue
  - expression: >-
      object.metadata.?annotations[?"tensor-fusion.ai/demand"].orValue("") ==
      oldObject.metadata.?annotations[?"tensor-fusion.ai/demand"].orValue("")
    message: only the operator may change the annotation tensor-fusion.ai/demand
  - expression: >-
      ["tensor-fusion.ai/connection", "tensor-fusion.ai/serves"].all(key,
      object.metadata.?annotations[?key].orValue("") == oldObject.metadata.?annotations[?key].orValue(""))
    message: only the operator may change the annotations tensor-fusion.ai/connection and tensor-fusion.ai/serves
  - expression: >-
      !object.metadata.?annotations[?"tensor-fusion.ai/gang-member"].hasValue() ||
      ["tensor-fusion.ai/gang-member", "tensor-fusion.ai/gang-deadline"].all(key,
      object.metadata.?annotations[?key].orValue("") == oldObject.metadata.?annotations[?key].orValue(""))
    message: only the operator may change the annotations tensor-fusion.ai/gang-member and tensor-fusion.ai/gang-deadline
---
{{ include "tensor-fusion.denyBinding" (dict "root" . "name" "tensor-fusion-gate") }}
{{- end }}
