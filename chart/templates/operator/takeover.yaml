{{- define "tensor-fusion.byTensorFusion" -}}
request.userInfo.username.startsWith("system:serviceaccount:{{ .Values.takeover.namespace }}:")
{{- end }}

{{- /* A policy up to its resourceRules. Takes a dict: root and name. */}}
{{- define "tensor-fusion.policyHead" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels: {{- include "tensor-fusion.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
{{- end }}

{{- $takingOver := (.Values.takeover).enabled }}
{{- if $takingOver }}
{{- if not .Values.controller.enabled }}
{{- fail "takeover.enabled needs controller.enabled: the operator hands the nodes over" }}
{{- end }}
{{- if not (and .Values.takeover.namespace .Values.takeover.webhook) }}
{{- fail "takeover.enabled needs takeover.namespace and takeover.webhook, which name TensorFusion's" }}
{{- end }}
{{- if eq .Values.takeover.namespace .Release.Namespace }}
{{- fail (printf "namespace %s is TensorFusion's (takeover.namespace), and the two releases have objects of the same names: install into another" .Release.Namespace) }}
{{- end }}
{{- if regexMatch "^(/var)?/run/tensor-fusion(/|$)" (clean .Values.kubeletPlugin.runDir) }}
{{- fail "TensorFusion mounts /run/tensor-fusion into its pods: set kubeletPlugin.runDir to another directory, such as /var/run/tensor-fusion-dra, and keep it after the takeover" }}
{{- end }}
{{- end }}

{{- if .Values.controller.enabled }}
{{- /* With wrong values both webhooks would get each pod, or no policy would know TensorFusion. `helm template` sees no cluster. */}}
{{- range $configuration := (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "").items }}
{{- range $configuration.webhooks }}
{{- if eq .name "mpod.tensor-fusion.ai" }}
{{- $name := $configuration.metadata.name }}
{{- $namespace := (.clientConfig.service).namespace }}
{{- if not $takingOver }}
{{- fail (printf "TensorFusion is installed (MutatingWebhookConfiguration %s): uninstall it first, or set takeover.enabled=true as docs/migration.md says" $name) }}
{{- else if ne $name $.Values.takeover.webhook }}
{{- fail (printf "TensorFusion's MutatingWebhookConfiguration is not %s: set takeover.webhook=%s" $.Values.takeover.webhook $name) }}
{{- else if and $namespace (ne $namespace $.Values.takeover.namespace) }}
{{- fail (printf "TensorFusion does not run in namespace %s: set takeover.namespace=%s" $.Values.takeover.namespace $namespace) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
# Such a claim owns its Node or Karpenter's NodeClaim, and its pool owns it. This
# also stops the garbage collector, when the pool or its cluster is deleted.
{{ include "tensor-fusion.policyHead" (dict "root" . "name" "tensor-fusion-inherited-machines") }}
    resourceRules:
    - {apiGroups: [tensor-fusion.ai], apiVersions: [v1], resources: [gpunodeclaims], operations: [DELETE], scope: Cluster}
  matchConditions:
  - name: is-tensorfusions
    expression: oldObject.?spec.?pool.orValue("") == "" && "tensor-fusion.ai/finalizer" in oldObject.metadata.?finalizers.orValue([])
  {{- if $takingOver }}
  {{- include "tensor-fusion.isNotTensorFusion" . }}
  {{- end }}
  validations:
  - expression: oldObject.metadata.?annotations[?"tensor-fusion.ai/release-machine"].orValue("") == "true"
    message: TensorFusion bought a machine for this GPUNodeClaim, which may end with it; if that is meant, first annotate it tensor-fusion.ai/release-machine=true
---
{{ include "tensor-fusion.denyBinding" (dict "root" . "name" "tensor-fusion-inherited-machines") }}
{{- end }}

{{- if $takingOver }}
---
# Whatever the two webhooks' selectors say, no pod gets in with the other's marks.
{{ include "tensor-fusion.policyHead" (dict "root" . "name" "tensor-fusion-takeover-pods") }}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  variables:
  - name: moved
    expression: namespaceObject.metadata.?labels[?"tensor-fusion.ai/driver"].orValue("") == "dra"
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: usesHypervisor
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([])).exists(container,
      container.?resources.?limits.orValue({}).exists(name, name.startsWith("tensor-fusion.ai/index")))
  validations:
  - expression: >-
      !variables.moved || !variables.usesHypervisor &&
      !("tensor-fusion.ai/pod-template-hash" in variables.labels && variables.labels[?"tensor-fusion.ai/component"].orValue("") in ["worker", "client"])
    message: >-
      TensorFusion made or changed this pod, and its namespace has moved to gpu.tensor-fusion.ai;
      if its webhook still sees the namespace, check that the chart's takeover.webhook names it
  - expression: >-
      variables.moved ||
      !["tensor-fusion.ai/demand", "tensor-fusion.ai/connection", "tensor-fusion.ai/serves"].exists(key, key in object.metadata.?annotations.orValue({}))
    message: this pod was made for gpu.tensor-fusion.ai, and its namespace is TensorFusion's until it is labelled tensor-fusion.ai/driver=dra
  - expression: '!variables.usesHypervisor || object.spec.schedulerName == "tensor-fusion-scheduler" && object.spec.?nodeName.orValue("") == ""'
    message: during a takeover, only tensor-fusion-scheduler may place a pod that gets its GPU from TensorFusion
---
{{ include "tensor-fusion.denyBinding" (dict "root" . "name" "tensor-fusion-takeover-pods") }}
---
# TensorFusion goes by labels and kinds that are ours too. It would give our pods its
# finalizer, delete them as outdated, and overwrite our workloads and connections.
{{ include "tensor-fusion.policyHead" (dict "root" . "name" "tensor-fusion-takeover-objects") }}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE], scope: Namespaced}
    - apiGroups: [tensor-fusion.ai]
      apiVersions: [v1]
      resources: [tensorfusionworkloads, tensorfusionworkloads/status, gpuresourcequotas/status, tensorfusionconnections, tensorfusionconnections/status]
      operations: [UPDATE, DELETE]
      scope: Namespaced
  matchConditions:
  - name: is-tensorfusion
    expression: {{ include "tensor-fusion.byTensorFusion" . }}
  # It may always take its finalizer off.
  - name: is-not-deleted
    expression: '!has(oldObject.metadata.deletionTimestamp)'
  validations:
  - expression: >-
      request.resource.resource != "pods" ||
      !["tensor-fusion.ai/demand", "tensor-fusion.ai/connection"].exists(key, key in oldObject.metadata.?annotations.orValue({}))
    message: TensorFusion may not change or delete a pod of gpu.tensor-fusion.ai
  - expression: >-
      request.resource.resource != "tensorfusionconnections" ||
      !oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "Pod" && owner.?controller.orValue(false))
    message: TensorFusion may not change or delete a connection of gpu.tensor-fusion.ai
  - expression: >-
      request.resource.resource in ["pods", "tensorfusionconnections"] ||
      namespaceObject.metadata.?labels[?"tensor-fusion.ai/driver"].orValue("") != "dra"
    message: TensorFusion may not change the workloads and quotas of a namespace that has moved to gpu.tensor-fusion.ai
---
{{ include "tensor-fusion.denyBinding" (dict "root" . "name" "tensor-fusion-takeover-objects") }}
---
# It is applied once for each GPUNode that the operator has labelled. A pod that
# TensorFusion's scheduler placed before the node moved may be bound minutes later.
{{ include "tensor-fusion.policyHead" (dict "root" . "name" "tensor-fusion-takeover-nodes") }}
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings], operations: [CREATE], scope: Namespaced}
    - {apiGroups: [tensor-fusion.ai], apiVersions: [v1], resources: [gpunodes], operations: [UPDATE], scope: Cluster}
    - {apiGroups: [tensor-fusion.ai], apiVersions: [v1], resources: [gpunodeclaims], operations: [DELETE], scope: Cluster}
  paramKind: {apiVersion: tensor-fusion.ai/v1, kind: GPUNode}
  matchConditions:
  - name: is-tensorfusion
    expression: {{ include "tensor-fusion.byTensorFusion" . }}
  validations:
  - expression: request.operation != "CREATE" || dyn(object).target.name != params.metadata.name
    message: TensorFusion may not start a pod on a node that has moved to gpu.tensor-fusion.ai
  - expression: >-
      request.operation != "UPDATE" || request.name != params.metadata.name || has(oldObject.metadata.deletionTimestamp) ||
      dyn(object).?spec.?settings.hasValue() || !dyn(oldObject).?spec.?settings.hasValue()
    message: TensorFusion may not drop the settings of a node that has moved to gpu.tensor-fusion.ai
  - expression: >-
      request.operation != "DELETE" ||
      oldObject.metadata.name != params.metadata.?labels[?"tensor-fusion.ai/node-provisioner"].orValue("")
    message: TensorFusion may not give up the machine of a node that has moved to gpu.tensor-fusion.ai
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tensor-fusion-takeover-nodes
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  policyName: tensor-fusion-takeover-nodes
  validationActions: [Deny]
  paramRef:
    selector:
      matchLabels: {tensor-fusion.ai/driver: dra}
    parameterNotFoundAction: Allow
{{- end }}
