{{- define "tensor-fusion.webhookMetadata" -}}
name: tensor-fusion-webhook
labels: {{- include "tensor-fusion.labels" . | nindent 2 }}
{{- $annotations := deepCopy (.Values.controller.admissionWebhooks.annotations | default dict) }}
{{- if .Values.controller.admissionWebhooks.certManager.enabled }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print .Release.Namespace "/tensor-fusion-webhook") }}
{{- end }}
{{- with $annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "tensor-fusion.webhookCall" -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: 5
clientConfig:
  service: {name: tensor-fusion-webhook, namespace: {{ .root.Release.Namespace | quote }}, port: 443, path: {{ .path }}}
{{- end }}

{{- define "tensor-fusion.editsALimit" -}}
["tensor-fusion.ai/tflops-limit", "tensor-fusion.ai/compute-percent-limit", "tensor-fusion.ai/vram-limit"].exists(key,
object.metadata.?annotations[?key].orValue("") != oldObject.metadata.?annotations[?key].orValue(""))
{{- end }}

{{- /* During a takeover, the other namespaces' pods are for TensorFusion's webhook. */}}
{{- define "tensor-fusion.movedNamespaces" -}}
{{- if (.Values.takeover).enabled }}
  namespaceSelector:
    matchLabels: {tensor-fusion.ai/driver: dra}
{{- end }}
{{- end }}

{{- define "tensor-fusion.isNotTensorFusion" -}}
{{- if (.Values.takeover).enabled }}
  - name: is-not-tensorfusion
    expression: '!({{ include "tensor-fusion.byTensorFusion" . }})'
{{- end }}
{{- end }}

{{- if .Values.controller.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: tensor-fusion-webhook
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  selector: {app.kubernetes.io/name: tensor-fusion-operator}
  ports:
  - {name: webhook, port: 443, protocol: TCP, targetPort: {{ .Values.controller.admissionWebhooks.port }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "tensor-fusion.webhookMetadata" . | nindent 2 }}
webhooks:
- name: annotated-pods.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/mutate-pod") | nindent 2 }}
  failurePolicy: {{ .Values.controller.admissionWebhooks.failurePolicy }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  {{- include "tensor-fusion.movedNamespaces" . }}
  objectSelector:
    matchExpressions:
    - {key: tensor-fusion.ai/enabled, operator: In, values: ["true", "True", "TRUE"]}
  # A later webhook may add a container, or a vendor's resource.
  reinvocationPolicy: IfNeeded
# These need no label. No node has such a resource, so untranslated they would wait for ever.
- name: fraction-pods.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/mutate-pod") | nindent 2 }}
  failurePolicy: {{ .Values.controller.admissionWebhooks.failurePolicy }}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  {{- include "tensor-fusion.movedNamespaces" . }}
  objectSelector:
    matchExpressions:
    - {key: tensor-fusion.ai/enabled, operator: NotIn, values: ["true", "True", "TRUE", "false", "False", "FALSE"]}
  matchConditions:
  - name: asks-for-a-fraction
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([])).exists(container,
      container.?resources.?requests.orValue({}).exists(name, name in
      ["tensor-fusion.ai/tflops", "tensor-fusion.ai/compute-percent", "tensor-fusion.ai/vram", "tensor-fusion.ai/vram-percent"]))
# These pods can do without the operator, and may be another driver's. The scheduler
# reads requests, which default to the limits.
- name: claiming-pods.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/mutate-pod") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  {{- include "tensor-fusion.movedNamespaces" . }}
  objectSelector:
    matchExpressions:
    - {key: tensor-fusion.ai/enabled, operator: NotIn, values: ["true", "True", "TRUE"]}
  matchConditions:
  - name: asks-for-a-device-or-a-gang
    expression: >-
      object.metadata.?labels[?"tensor-fusion.ai/gang"].hasValue() ||
      object.metadata.?annotations[?"tensor-fusion.ai/gang-enabled"].hasValue() ||
      has(object.spec.resourceClaims) ||
      (object.spec.containers + object.spec.?initContainers.orValue([])).exists(container,
      container.?resources.?requests.orValue({}).exists(name, name.contains("/")))
# In a namespace with a quota they cannot. This is called only if the others left no gate.
- name: quota-pods.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/mutate-pod") | nindent 2 }}
  failurePolicy: Fail
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  namespaceSelector:
    matchLabels: {tensor-fusion.ai/has-quota: "true"{{ if (.Values.takeover).enabled }}, tensor-fusion.ai/driver: dra{{ end }}}
  matchConditions:
  - name: has-no-gate
    expression: '!object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == "tensor-fusion.ai/queue")'
  - name: may-ask-for-a-gpu
    expression: >-
      has(object.spec.resourceClaims) ||
      (object.spec.containers + object.spec.?initContainers.orValue([])).exists(container,
      container.?resources.?requests.orValue({}).exists(name, name.lowerAscii().contains("gpu") || name.contains("tensor-fusion.ai") ||
      name.startsWith("deviceclass.resource.kubernetes.io/") || name == {{ .Values.extendedResourceName | default "" | quote }}))
# Applying a pod's manifest again would undo the changes above, and be refused for it.
# An edit of its limits is only checked here: the queue decides on it.
- name: reapplied-pods.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/mutate-pod") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE], scope: Namespaced}
  matchConditions:
  - name: is-not-operator
    expression: request.userInfo.username != "system:serviceaccount:{{ .Release.Namespace }}:tensor-fusion-operator"
  {{- if (.Values.takeover).enabled }}
  - name: is-not-tensorfusions-pod
    expression: '!oldObject.metadata.?labels[?"tensor-fusion.ai/pod-template-hash"].hasValue()'
  {{- end }}
  - name: changes-the-spec-or-limits-of-a-gpu-pod
    expression: >-
      (oldObject.spec.?tolerations.orValue([]).exists(toleration, toleration.?key.orValue("") == "nvidia.com/gpu") ||
      oldObject.metadata.?annotations[?"tensor-fusion.ai/connection"].hasValue()) &&
      (object.spec != oldObject.spec ||
      {{- include "tensor-fusion.editsALimit" . | nindent 6 }})
{{- if (.Values.kueue).enabled }}
# A Workload that slipped by would be charged nothing. Its pod sets are fixed once it holds quota.
- name: kueue-workloads.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/mutate-kueue-workload") | nindent 2 }}
  failurePolicy: {{ .Values.controller.admissionWebhooks.failurePolicy }}
  rules:
  - {apiGroups: [kueue.x-k8s.io], apiVersions: [v1beta2], resources: [workloads], operations: [CREATE, UPDATE], scope: Namespaced}
  {{- include "tensor-fusion.movedNamespaces" . }}
  matchConditions:
  - name: has-new-pod-sets
    expression: oldObject == null || (!oldObject.?status.?admission.hasValue() && object.spec.podSets != oldObject.spec.podSets)
  - name: may-ask-for-a-gpu
    expression: >-
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "StatefulSet") ||
      object.spec.podSets.exists(set, has(set.template.spec.resourceClaims) ||
      set.template.?metadata.?labels[?"tensor-fusion.ai/enabled"].hasValue() ||
      set.template.spec.?overhead[?"tensor-fusion.ai/replaced-gpus"].hasValue() ||
      set.template.spec.?schedulingGates.orValue([]).exists(gate, gate.name.startsWith("tensor-fusion.ai/")) ||
      (set.template.spec.containers + set.template.spec.?initContainers.orValue([])).exists(container,
      container.?resources.?limits.orValue({}).exists(name, name.contains("/")) ||
      container.?resources.?requests.orValue({}).exists(name, name.contains("/"))))
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "tensor-fusion.webhookMetadata" . | nindent 2 }}
webhooks:
# The kubelet plugin checks each claim again, so an outage here need not block any.
- name: claims.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/validate-claim") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  - apiGroups: [resource.k8s.io]
    apiVersions: [v1, v1beta2, v1beta1]
    resources: [resourceclaims, resourceclaimtemplates]
    operations: [CREATE]
    scope: Namespaced
  - {apiGroups: [resource.k8s.io], apiVersions: [v1, v1beta2, v1beta1], resources: [resourceclaims], operations: [UPDATE], scope: Namespaced}
  matchConditions:
  - name: is-new-or-changes-its-limits
    expression: >-
      oldObject == null ||
      {{- include "tensor-fusion.editsALimit" . | nindent 6 }}
  - name: is-not-operator
    expression: request.userInfo.username != "system:serviceaccount:{{ .Release.Namespace }}:tensor-fusion-operator"
# Mostly warnings. The schemas hold the rules that must not lapse with the operator.
- name: kinds.tensor-fusion.ai
  {{- include "tensor-fusion.webhookCall" (dict "root" . "path" "/validate-kind") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  - apiGroups: [tensor-fusion.ai]
    apiVersions: [v1]
    resources: ["*"]
    operations: [CREATE, UPDATE]
    scope: "*"
  matchConditions:
  - name: is-not-operator
    expression: request.userInfo.username != "system:serviceaccount:{{ .Release.Namespace }}:tensor-fusion-operator"
  {{- include "tensor-fusion.isNotTensorFusion" . }}
  - name: has-a-spec
    expression: has(object.spec)
{{- end }}
