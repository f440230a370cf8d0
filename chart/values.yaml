# A values file for TensorFusion's own chart is accepted too. The notes that Helm
# prints name the values in it that have no effect here.

image:
  # Where you pushed the image that `make image` builds.
  repository: tensor-fusion-dra
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The nodes that run the kubelet plugin: "key=value" pairs separated by commas,
# or empty for every node. The GPU Operator sets this label.
initialGpuNodeLabelSelector: nvidia.com/gpu.present=true

# The version of resource.k8s.io to write the DeviceClasses in. Empty picks v1
# on Kubernetes 1.34 and later, and v1beta1 before.
resourceApiVersion: ""

# Verbosity of both programs' logs. 2 adds routine work.
logLevel: 0

# Models to add to the table, or to override in it:
#   - {model: H100_SXM, fullModelName: NVIDIA H100 80GB HBM3, fp16TFlops: 989}
gpuModels: []

# Serve pods that ask for this resource, such as nvidia.com/gpu, with whole GPUs
# and no label. It needs Kubernetes 1.36 or later.
extendedResourceName: ""

kueue:
  # Tell Kueue what each Workload's pods will claim. Kueue needs the configuration
  # in examples/kueue first, or it admits none of them.
  enabled: false

# The default TensorFusionCluster. Its one pool is called <name>-<pool.name>.
cluster:
  enabled: true
  name: tensor-fusion
  pool:
    name: shared
    # The pool has the nodes on which this label is "true". Empty for those of
    # initialGpuNodeLabelSelector.
    nodeSelectorKey: ""
    # The vendor of pods that name no vendor or model. Empty for NVIDIA.
    defaultVendor: ""
    # Under the static policy, a node's mode is that of the first rule that
    # selects it, or else the default.
    defaultIsolationMode: soft
    isolationModeRules: []
    # Nothing is oversold by default. To offer five times the cards' compute:
    #   oversubscription: {tflopsOversellRatio: 500, vramExpandToHostMem: 0, vramExpandToHostDisk: 0}
    # Before Kubernetes 1.36.3, slotsPerGPU sets into how many equal slots a GPU is cut for fractions (8).
    capacityConfig: {}
    # Node groups for Cluster Autoscaler or GKE to grow when pods wait:
    #   - {name: l4, nodeLabels: {cloud.google.com/gke-nodepool: l4}, cpu: 8, memory: 32Gi, gpuModel: L4, gpuCount: 1}
    nodeGroups: []
    # The default QoS level, and the prices behind the cost metrics:
    #   pricing: [{qos: medium, requests: {perFP16TFlopsPerHour: "$0.007", perGBOfVRAMPerHour: "$0.015"}}]
    qosConfig: {}
    # How idle nodes are found, and whether pods are moved to make more of them:
    #   defrag: {enabled: true, schedule: "0 3 * * *", timezone: UTC}
    nodeCompaction: {}

# The ProviderConfigs. Each also takes name, and the inUseResourceNames,
# devicePluginDetection, hardwareMetadata and virtualizationTemplates of its spec.
providerConfigs:
  nvidia:
    enabled: true
  # The others are in files/providers, and take hypervisor and images too. The plugin
  # and the default pool also get the nodes on which nodeSelectorKey is "true". With
  # images.middleware, the accelerator library in that image is copied to those nodes.
  ascend:
    enabled: false
    nodeSelectorKey: huawei.com/npu.present
  ppu:
    enabled: false
    nodeSelectorKey: aliyun.com/ppu.present
  mthreads:
    enabled: false
    nodeSelectorKey: mthreads.com/gpu.present

# The default pool's SchedulingConfigTemplate.
schedulingConfigTemplate:
  enabled: true
  name: tf-scheduling-config
  # CompactFirst, LowLoadFirst or NodeCompactGPULowLoad.
  placementMode: NodeCompactGPULowLoad

dynamicConfig:
  # Translate unlabelled pods that ask for a vendor's resource, such as nvidia.com/gpu.
  autoMigration:
    enable: false
    # includes and excludes each take namespaceNames, namespaceSelector and podSelector.
    scope: {}
  # With false, a pod preempts only those of its own namespace.
  preemptClusterWideFromEnv: true
  # How many nodes may be on order at once, in all pools together. 0 orders none.
  maxInFlightNodes: 15
  # How often to measure and resize an autoscaled workload that sets no interval.
  autoScalingInterval: 30s

# The keys of a computingVendor whose authType is accessKey. The operator finds
# them in /tmp/secret/ak and /tmp/secret/sk.
cloudVendorCredentials:
  # A Secret of yours in the release's namespace, with the keys ak and sk.
  existingSecret: ""
  # Without one, the chart makes a Secret of these.
  accessKey: ""
  secretKey: ""

serviceAccount:
  # Those of the operator's, for a computingVendor whose authType is serviceAccountRole:
  #   eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/tensor-fusion
  annotations: {}

autoscaling:
  # Where the operator may call workloads' external scalers: networks, or IP addresses
  # with or without a port, such as 10.96.7.0/24 or 10.96.7.7:8080. Empty allows none.
  allowedScalers: []

vramOffload:
  # Let pools move VRAM to their nodes' memory and swap: vramExpandToHostMem,
  # vramExpandToHostDisk and autoFreeze do nothing without this. An oversubscription
  # block that leaves the first two out gets 50 and 70 percent.
  enabled: false

# The read-only web page that `kubectl tensorfusion console` opens: see docs/console.md.
console:
  enabled: true
  # A kubernetes.io/tls Secret in the release's namespace. With one, the Service
  # tensor-fusion-console serves HTTPS on port 443.
  tlsSecret: ""
  # Open the Service's port 8083 to the cluster's network, over which viewers' tokens
  # then travel unencrypted. A port-forward reaches it without this.
  allowPlainHTTP: false
  # Names of other clusters that may report here. The token of each is in the
  # Secret tensor-fusion-cluster-<name>.
  clusters: []

# Send this cluster's totals to another cluster's console.
clusterAgent:
  enabled: false
  # That console's address, which must be https.
  url: ""
  # This cluster's name in that one's console.clusters.
  name: ""
  # A Secret of yours in the release's namespace, with the key token, and with
  # ca.crt if that console's certificate is not from a public issuer.
  existingSecret: ""
  intervalSeconds: 30

takeover:
  # Share the cluster with a live TensorFusion, and have only the nodes and namespaces
  # that are labelled tensor-fusion.ai/driver=dra: see docs/migration.md.
  enabled: false
  # TensorFusion's namespace, which must not be this release's.
  namespace: tensor-fusion-sys
  # Its MutatingWebhookConfiguration.
  webhook: tensor-fusion-sys-mutating-webhook

uninstallGuard:
  # Have `helm uninstall` wait for the pods that use GPUs to end, and fail if any is left.
  enabled: true
  waitSeconds: 60

# For the Prometheus Operator and Grafana: see docs/monitoring.md.
monitoring:
  serviceMonitor:
    # Have Prometheus scrape the operator and the plugins.
    enabled: false
    # Those that your Prometheus selects by, such as release: kube-prometheus-stack.
    labels: {}
    interval: 30s
  rules:
    enabled: false
    labels: {}
    # Alerts to leave out, by name.
    disabled: []
    # Where you serve docs/monitoring.md. Each alert links to its remedy there.
    runbookURL: docs/monitoring.md
  dashboard:
    # A ConfigMap for Grafana's sidecar.
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
    # Empty for the release's.
    namespace: ""

driver:
  # The node's directories to look for the NVIDIA driver in, in order: the GPU
  # Operator's, GKE's, and the host's own.
  roots: [/run/nvidia/driver, /home/kubernetes/bin/nvidia, /]

driverUpgrade:
  # Evict the pods on NVIDIA's cards when the GPU Operator upgrades their node's
  # driver. With false, the upgrade waits for them to end.
  evictPods: true
  # As in the GPU Operator's gpuPodDeletion: also those that have no controller,
  # and those that have an emptyDir volume.
  force: true
  deleteEmptyDir: true

kubeletPlugin:
  # The kubelet's --root-dir.
  kubeletDir: /var/lib/kubelet
  # A directory that the container runtime reads CDI specs from.
  cdiDir: /var/run/cdi
  # Limits and ledgers of running claims. It should be on a tmpfs.
  runDir: /var/run/tensor-fusion
  priorityClassName: system-node-critical
  # Every taint, so that the plugin outlasts the pods that it must unprepare.
  tolerations:
  - operator: Exists
  affinity: {}
  podAnnotations: {}
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}

controller:
  # Without the operator, claims on the device classes still work; annotations,
  # validation at admission and the GPU nodes' toleration do not.
  enabled: true
  replicaCount: 2
  # dynamic: a GPU's first claim fixes its mode until it is empty again.
  # static: each node has one mode, which its pool sets, beside shared.
  isolationModePolicy: dynamic
  # Leave the compute of percent requests out of quotas, as TensorFusion does.
  exemptPercentFromQuota: false
  # Have each plugin wait until the GPU Operator has validated its container toolkit.
  compatibleWithNvidiaContainerToolkit: false
  # The image of the pods that make an autoscaler grow a pool's nodeGroups.
  placeholderImage: registry.k8s.io/pause:3.10
  # The waits in the life of an ordered node: see docs/orders.md.
  orders:
    # An order is tried for this long.
    launchTimeout: 5m
    # A machine may take this long to become a Node, and as long again to offer GPUs.
    joinTimeout: 15m
    # Pods may hold up their node's release for this long. 0s is no limit.
    drainTimeout: 0s
    # A failed order stays for this long, while its pool orders something else.
    failedRetention: 5m
    # An idle node outlives its pool by this long.
    orphanGrace: 5m
    # A cloud is asked about its machines this often.
    pollInterval: 30s
    # A new machine may be missing from a cloud's lists for this long.
    cloudLag: 5m
  # The port of the operator's /metrics, or 0 for none.
  metricsPort: 8080
  # The port on which vendors' own remote clients look their worker up, or 0 for none.
  lookupPort: 8082
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  admissionWebhooks:
    # What happens to a pod labelled tensor-fusion.ai/enabled while the operator
    # is down. With Ignore, it runs without a GPU. Other GPU pods are refused only
    # in a namespace with a quota, and pods without devices never are.
    failurePolicy: Fail
    # The port that the API server calls the operator's pods on.
    port: 9443
    # Those of the two webhook configurations.
    annotations: {}
    certManager:
      # Have cert-manager issue the certificate instead of the operator.
      enabled: false
