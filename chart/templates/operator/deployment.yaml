{{- if .Values.controller.enabled }}
{{- $values := .Values.controller }}
{{- $certManager := $values.admissionWebhooks.certManager.enabled }}
{{- $keys := .Values.cloudVendorCredentials | default dict }}
{{- $keysSecret := $keys.existingSecret | default (ternary "" "tensor-fusion-cloud-credentials" (empty $keys.accessKey)) }}
{{- $console := ternary .Values.console dict ((.Values.console).enabled | default false) }}
{{- $agent := ternary .Values.clusterAgent dict ((.Values.clusterAgent).enabled | default false) }}
{{- $annotations := deepCopy ($values.podAnnotations | default dict) }}
{{- /* A pod gets its account's role when it is created. */}}
{{- with (.Values.serviceAccount).annotations }}
{{- $_ := set $annotations "checksum/service-account" (toJson . | sha256sum) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensor-fusion-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  replicas: {{ $values.replicaCount }}
  selector:
    matchLabels: {app.kubernetes.io/name: tensor-fusion-operator}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tensor-fusion-operator
        {{- include "tensor-fusion.labels" . | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: tensor-fusion-operator
      nodeSelector: {{- toYaml (merge (dict "kubernetes.io/os" "linux") $values.nodeSelector) | nindent 8 }}
      {{- include "tensor-fusion.scheduling" $values | trim | nindent 6 }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: tensor-fusion-operator}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        {{- include "tensor-fusion.image" . | nindent 8 }}
        command: [/usr/bin/tensor-fusion-operator]
        args:
        - --namespace={{ .Release.Namespace }}
        - --webhook-port={{ $values.admissionWebhooks.port }}
        - --isolation-mode-policy={{ lower $values.isolationModePolicy }}
        {{- if .Values.dynamicConfig.autoMigration.enable }}
        - {{ print "--auto-migration=" (toJson .Values.dynamicConfig.autoMigration) | quote }}
        {{- end }}
        - --exempt-percent-from-quota={{ $values.exemptPercentFromQuota }}
        - --preempt-cluster-wide={{ .Values.dynamicConfig.preemptClusterWideFromEnv }}
        - --vram-offload={{ (.Values.vramOffload).enabled | default false }}
        {{- if hasKey .Values.dynamicConfig "maxInFlightNodes" }}
        - --max-in-flight-nodes={{ int .Values.dynamicConfig.maxInFlightNodes }}
        {{- end }}
        {{- with $values.placeholderImage }}
        - {{ print "--placeholder-image=" . | quote }}
        {{- end }}
        {{- range $name, $wait := $values.orders }}
        - --order-{{ kebabcase $name }}={{ $wait }}
        {{- end }}
        {{- range $name, $on := .Values.driverUpgrade }}
        - --driver-upgrade-{{ kebabcase $name }}={{ $on }}
        {{- end }}
        {{- with $values.metricsPort }}
        - --metrics-address=:{{ . }}
        {{- end }}
        - {{ printf "--image=%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        {{- with $values.lookupPort }}
        - --lookup-address=:{{ . }}
        - --lookup-endpoint=http://tensor-fusion-connections.{{ $.Release.Namespace }}.svc
        {{- end }}
        {{- with .Values.dynamicConfig.autoScalingInterval }}
        - {{ print "--autoscaling-interval=" . | quote }}
        {{- end }}
        {{- with (.Values.autoscaling).allowedScalers }}
        - {{ print "--allowed-scalers=" (join "," .) | quote }}
        {{- end }}
        {{- if (.Values.takeover).enabled }}
        - {{ print "--takeover-webhook=" .Values.takeover.webhook | quote }}
        {{- end }}
        {{- if $console }}
        - --console-address={{ if not $console.allowPlainHTTP }}127.0.0.1{{ end }}:8083
        {{- end }}
        {{- if $console.tlsSecret }}
        - --console-tls-address=:8443
        - --console-cert-dir=/console-certs
        {{- end }}
        {{- with $console.clusters }}
        - --console-clusters={{ join "," . }}
        {{- end }}
        {{- with $agent }}
        - {{ print "--report-to=" .url | quote }}
        - --report-as={{ .name }}
        - --report-secret-dir=/cluster-agent
        - --report-interval={{ int (.intervalSeconds | default 30) }}s
        {{- end }}
        - --v={{ .Values.logLevel }}
        {{- if $certManager }}
        - --webhook-cert-dir=/certs
        {{- end }}
        ports:
        - {name: webhook, containerPort: {{ $values.admissionWebhooks.port }}, protocol: TCP}
        - {name: health, containerPort: 8081, protocol: TCP}
        {{- with $values.metricsPort }}
        - {name: metrics, containerPort: {{ . }}, protocol: TCP}
        {{- end }}
        {{- with $values.lookupPort }}
        - {name: lookup, containerPort: {{ . }}, protocol: TCP}
        {{- end }}
        {{- if $console }}
        - {name: console, containerPort: 8083, protocol: TCP}
        {{- end }}
        {{- if $console.tlsSecret }}
        - {name: console-tls, containerPort: 8443, protocol: TCP}
        {{- end }}
        {{- include "tensor-fusion.probes" . | nindent 8 }}
        lifecycle:
          # API servers go on calling a replica until they see it leave the Service.
          preStop: {sleep: {seconds: 3}}
        resources: {{- toYaml $values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
      {{- if or $certManager $keysSecret $console.tlsSecret $agent }}
        volumeMounts:
        {{- if $certManager }}
        - {name: certs, mountPath: /certs, readOnly: true}
        {{- end }}
        {{- if $keysSecret }}
        - {name: cloud-credentials, mountPath: /tmp/secret, readOnly: true}
        {{- end }}
        {{- if $console.tlsSecret }}
        - {name: console-certs, mountPath: /console-certs, readOnly: true}
        {{- end }}
        {{- if $agent }}
        - {name: cluster-agent, mountPath: /cluster-agent, readOnly: true}
        {{- end }}
      volumes:
      {{- /* These two are optional, since pods' admission must not wait for them. */}}
      {{- with $console.tlsSecret }}
      - name: console-certs
        secret: {secretName: {{ quote . }}, optional: true}
      {{- end }}
      {{- with $agent }}
      - name: cluster-agent
        secret: {secretName: {{ quote .existingSecret }}, optional: true}
      {{- end }}
      {{- if $certManager }}
      - name: certs
        secret: {secretName: tensor-fusion-webhook-cert-manager}
      {{- end }}
      {{- with $keysSecret }}
      # Without it, the operator still does all but buy nodes.
      - name: cloud-credentials
        secret: {secretName: {{ quote . }}, optional: true}
      {{- end }}
      {{- end }}
{{- if gt (int $values.replicaCount) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tensor-fusion-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: tensor-fusion-operator}
{{- end }}
{{- end }}
