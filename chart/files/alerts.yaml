# A Prometheus rule file. The leader's gauges are taken with max, since two replicas may both show them as one takes over.
groups:
- name: tensor-fusion-operator
  rules:
  - alert: TensorFusionOperatorDown
    expr: absent(up{job="tensor-fusion-operator"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the operator answers, so annotated GPU pods cannot start.
      runbook_url: docs/monitoring.md#the-operator-is-down
  - alert: TensorFusionQueueStalled
    expr: |-
      max(up{job="tensor-fusion-operator"}) == 1
      unless time() - max(tensor_fusion_queue_last_round_timestamp_seconds) < 180
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The operator runs, but its queue releases no pods.
      runbook_url: docs/monitoring.md#the-queue-is-stalled
  - alert: TensorFusionCertificateExpiring
    expr: min(tensor_fusion_webhook_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The webhook's certificate expires within 14 days, and has not been renewed.
      runbook_url: docs/monitoring.md#the-certificate-is-expiring
  - alert: TensorFusionPodsWaiting
    expr: max by (reason) (tensor_fusion_queue_oldest_wait_seconds{reason!="WaitingForGate", reason!="OverQuota", reason!="ReleaseFailed"}) > 1800
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A GPU pod has waited for over half an hour ({{ $labels.reason }}).
      runbook_url: docs/monitoring.md#pods-wait
  - alert: TensorFusionReleasesFailing
    expr: max(tensor_fusion_queue_waiting_pods{reason="ReleaseFailed"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The queue cannot write the claims or lift the gates of some pods.
      runbook_url: docs/monitoring.md#pods-wait
  - alert: TensorFusionPoolNearlyFull
    expr: |-
      max by (pool) (tensor_fusion_pool_available_vram_bytes / tensor_fusion_pool_capacity_vram_bytes) < 0.05
      or max by (pool) (tensor_fusion_pool_allocated_tflops / tensor_fusion_pool_offered_tflops) > 0.95
    for: 30m
    labels: {severity: info}
    annotations:
      summary: Pool {{ $labels.pool }} has less than 5% of its VRAM or compute left.
      runbook_url: docs/monitoring.md#a-pool-is-nearly-full
  - alert: TensorFusionNodesNotReady
    expr: max by (pool) (tensor_fusion_pool_nodes{state="not_ready"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has nodes that offer no GPU.
      runbook_url: docs/monitoring.md#a-node-offers-no-gpu
  - alert: TensorFusionQuotaNearlyUsed
    expr: |-
      max by (claim_namespace, resource) (tensor_fusion_quota_used / tensor_fusion_quota_cap)
      > on (claim_namespace) group_left max by (claim_namespace) (tensor_fusion_quota_alert_threshold_ratio)
    for: 15m
    labels: {severity: info}
    annotations:
      summary: Namespace {{ $labels.claim_namespace }} is past its quota's threshold for {{ $labels.resource }}.
      runbook_url: docs/monitoring.md#a-quota-is-nearly-used
  - alert: TensorFusionEvictionsFrequent
    expr: sum by (cause) (increase(tensor_fusion_evictions_total{cause=~"Preempted|GangRolledBack"}[10m])) > 5
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: GPU pods keep being evicted ({{ $labels.cause }}).
      runbook_url: docs/monitoring.md#pods-keep-being-evicted
  - alert: TensorFusionOrdersFailing
    # The window bridges the moments between one failed order and the next.
    expr: |-
      max by (pool) (
        max_over_time(tensor_fusion_pool_orders{phase="Failed"}[5m])
        or max_over_time(tensor_fusion_pool_orders{reason=~"ActionNeeded|CloudError|Throttled"}[5m])
      ) > 0
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: The nodes that pool {{ $labels.pool }} orders keep failing.
      runbook_url: docs/monitoring.md#orders-fail
- name: tensor-fusion-kubelet-plugin
  rules:
  - alert: TensorFusionPluginDown
    expr: max by (node) (up{job="tensor-fusion-kubelet-plugin"}) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The kubelet plugin on {{ $labels.node }} does not answer, so GPU pods there can neither start nor end.
      runbook_url: docs/monitoring.md#a-plugin-is-down
  - alert: TensorFusionGPUUnhealthy
    expr: min by (node, gpu) (tensor_fusion_gpu_healthy) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: GPU {{ $labels.gpu }} on {{ $labels.node }} has a fault, and takes no new claims.
      runbook_url: docs/monitoring.md#a-gpu-is-unhealthy
  - alert: TensorFusionClaimsFailing
    expr: sum by (node, operation) (increase(tensor_fusion_plugin_claims_total{result="failure"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The plugin on {{ $labels.node }} keeps failing to {{ $labels.operation }} claims.
      runbook_url: docs/monitoring.md#claims-fail-or-are-slow
  - alert: TensorFusionPreparesSlow
    expr: histogram_quantile(0.9, sum by (node, le) (rate(tensor_fusion_plugin_call_duration_seconds_bucket{operation="prepare"}[10m]))) > 10
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The plugin on {{ $labels.node }} takes over ten seconds to prepare claims.
      runbook_url: docs/monitoring.md#claims-fail-or-are-slow
