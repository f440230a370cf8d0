{{- $values := .Values.kubeletPlugin }}
{{- $selector := .Values.initialGpuNodeLabelSelector }}
{{- if and $selector (include "tensor-fusion.otherVendors" . | fromYaml) }}
{{- $values = set (deepCopy $values) "affinity" (include "tensor-fusion.mixedAffinity" . | fromYaml) }}
{{- $selector = "" }}
{{- end }}
{{- $kubeletDir := clean $values.kubeletDir }}
{{- /* The kubelet and the container runtime are told these paths, so they are the same inside. */}}
{{- $shared := dict
  "plugin" (printf "%s/plugins/gpu.tensor-fusion.ai" $kubeletDir)
  "cdi" $values.cdiDir
  "run" $values.runDir }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tensor-fusion-kubelet-plugin
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tensor-fusion.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tensor-fusion-kubelet-plugin}
  updateStrategy:
    # Two plugins must never share a node's checkpoint, so there is no surge.
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tensor-fusion-kubelet-plugin
        {{- include "tensor-fusion.labels" . | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: tensor-fusion-kubelet-plugin
      # NVML names the processes on a GPU by the node's PIDs.
      hostPID: true
      nodeSelector:
        kubernetes.io/os: linux
        {{- range $pair := splitList "," $selector | compact }}
        {{- $parts := splitList "=" (trim $pair) }}
        {{ first $parts | quote }}: {{ last $parts | quote }}
        {{- end }}
      {{- include "tensor-fusion.scheduling" $values | trim | nindent 6 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
      - name: plugin
        {{- include "tensor-fusion.image" . | nindent 8 }}
        command: [/usr/bin/tensor-fusion-kubelet-plugin]
        args:
        - --node-name=$(NODE_NAME)
        - --namespace={{ .Release.Namespace }}
        - --kubelet-dir={{ $kubeletDir }}
        - --cdi-dir={{ $values.cdiDir }}
        - --run-dir={{ $values.runDir }}
        - --driver-roots={{ join "," .Values.driver.roots }}
        {{- if .Values.controller.compatibleWithNvidiaContainerToolkit }}
        - --await-container-toolkit
        {{- end }}
        {{- if (.Values.takeover).enabled }}
        - --takeover
        {{- end }}
        - --v={{ .Values.logLevel }}
        env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}
        # Where NVIDIA's runtime is the default, it must not put a driver in this container.
        - {name: NVIDIA_VISIBLE_DEVICES, value: void}
        ports:
        - {name: health, containerPort: 8081, protocol: TCP}
        {{- include "tensor-fusion.probes" . | nindent 8 }}
        resources: {{- toYaml $values.resources | nindent 10 }}
        securityContext:
          # NVML opens the GPUs' device nodes.
          privileged: true
          runAsUser: 0
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        # Propagation shows a driver container that mounts its root after the plugin has started.
        - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
        - {name: registry, mountPath: {{ printf "%s/plugins_registry" $kubeletDir | quote }}}
        {{- range $name, $path := $shared }}
        - {name: {{ $name }}, mountPath: {{ quote $path }}}
        {{- end }}
      volumes:
      - name: host
        hostPath: {path: /, type: Directory}
      # It must exist already: a wrong kubeletDir then fails with the path in the pod's events.
      - name: registry
        hostPath: {path: {{ printf "%s/plugins_registry" $kubeletDir | quote }}, type: Directory}
      {{- range $name, $path := $shared }}
      - name: {{ $name }}
        hostPath: {path: {{ quote $path }}, type: DirectoryOrCreate}
      {{- end }}
