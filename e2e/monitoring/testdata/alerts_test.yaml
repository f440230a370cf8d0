# For `promtool test rules`, beside the chart's rules. Each case lists all that fires at a time.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
- name: a sound cluster, with a standby that is down and troubles that pass
  interval: 1m
  input_series:
  - {series: 'up{job="tensor-fusion-operator", pod="a"}', values: 1x60}
  - {series: 'up{job="tensor-fusion-operator", pod="b"}', values: 0x60}
  - {series: 'tensor_fusion_queue_last_round_timestamp_seconds{pod="a"}', values: 0+60x60}
  - {series: 'tensor_fusion_webhook_certificate_expiry_timestamp_seconds{pod="a"}', values: 2000000x60}
  - {series: 'tensor_fusion_queue_oldest_wait_seconds{reason="WaitingForGate"}', values: 9000x60}
  - {series: 'tensor_fusion_queue_oldest_wait_seconds{reason="OverQuota"}', values: 9000x60}
  - {series: 'tensor_fusion_queue_oldest_wait_seconds{reason="WaitingForGPU"}', values: 0+30x60}
  - {series: 'tensor_fusion_queue_waiting_pods{reason="ReleaseFailed"}', values: 1x3 0x56}
  - {series: 'tensor_fusion_pool_available_vram_bytes{pool="empty"}', values: 0x60}
  - {series: 'tensor_fusion_pool_capacity_vram_bytes{pool="empty"}', values: 0x60}
  - {series: 'tensor_fusion_pool_nodes{pool="p", state="not_ready"}', values: 1x20 0x39}
  - {series: 'tensor_fusion_quota_used{claim_namespace="closed", resource="workers"}', values: 0x60}
  - {series: 'tensor_fusion_quota_cap{claim_namespace="closed", resource="workers"}', values: 0x60}
  - {series: 'tensor_fusion_quota_alert_threshold_ratio{claim_namespace="closed"}', values: 0.95x60}
  - {series: 'tensor_fusion_evictions_total{cause="Preempted"}', values: 0x5 100x54}
  - {series: 'tensor_fusion_evictions_total{cause="DriverUpgrade"}', values: 0+10x60}
  - {series: 'tensor_fusion_pool_orders{pool="p", phase="Creating", reason="CloudError"}', values: 1x5 stale}
  - {series: 'tensor_fusion_pool_orders{pool="p", phase="Failed", reason="NeverLaunched"}', values: _x5 1x5 stale}
  - {series: 'up{job="tensor-fusion-kubelet-plugin", node="n"}', values: 0x4 1x55}
  - {series: 'tensor_fusion_gpu_healthy{node="n", gpu="g"}', values: 0x6 1x53}
  - {series: 'tensor_fusion_plugin_claims_total{node="n", operation="prepare", result="failure"}', values: 0 1x59}
  promql_expr_test:
  - {eval_time: 60m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}

- name: no operator
  interval: 1m
  input_series:
  - {series: 'up{job="tensor-fusion-operator", pod="a"}', values: 0x20}
  promql_expr_test:
  - eval_time: 20m
    expr: &firing sum without (alertstate, severity) (ALERTS{alertstate="firing"})
    exp_samples: [{value: 1, labels: '{alertname="TensorFusionOperatorDown"}'}]

- name: no leader
  interval: 1m
  input_series:
  - {series: 'up{job="tensor-fusion-operator", pod="a"}', values: 1x20}
  promql_expr_test:
  - {eval_time: 20m, expr: *firing, exp_samples: [{value: 1, labels: '{alertname="TensorFusionQueueStalled"}'}]}

- name: all else is wrong, and two replicas show one quota
  interval: 1m
  input_series:
  - {series: 'up{job="tensor-fusion-operator", pod="a"}', values: 1x60}
  - {series: 'tensor_fusion_queue_last_round_timestamp_seconds{pod="a"}', values: 60x60}
  - {series: 'tensor_fusion_webhook_certificate_expiry_timestamp_seconds{pod="a"}', values: 2000000x60}
  - {series: 'tensor_fusion_webhook_certificate_expiry_timestamp_seconds{pod="b"}', values: 86400x60}
  - {series: 'tensor_fusion_queue_oldest_wait_seconds{reason="WaitingForGPU"}', values: 0+60x60}
  - {series: 'tensor_fusion_queue_waiting_pods{reason="ReleaseFailed"}', values: 1x60}
  - {series: 'tensor_fusion_pool_available_vram_bytes{pool="memory"}', values: 4x60}
  - {series: 'tensor_fusion_pool_capacity_vram_bytes{pool="memory"}', values: 100x60}
  - {series: 'tensor_fusion_pool_allocated_tflops{pool="compute"}', values: 490x60}
  - {series: 'tensor_fusion_pool_offered_tflops{pool="compute"}', values: 500x60}
  - {series: 'tensor_fusion_pool_nodes{pool="p", state="not_ready"}', values: 1x60}
  - {series: 'tensor_fusion_quota_used{pod="a", claim_namespace="ns", resource="workers"}', values: 9x60}
  - {series: 'tensor_fusion_quota_cap{pod="a", claim_namespace="ns", resource="workers"}', values: 10x60}
  - {series: 'tensor_fusion_quota_used{pod="a", claim_namespace="ns", resource="requests.vram"}', values: 7x60}
  - {series: 'tensor_fusion_quota_cap{pod="a", claim_namespace="ns", resource="requests.vram"}', values: 10x60}
  - {series: 'tensor_fusion_quota_alert_threshold_ratio{pod="a", claim_namespace="ns"}', values: 0.8x60}
  - {series: 'tensor_fusion_quota_alert_threshold_ratio{pod="b", claim_namespace="ns"}', values: 0.8x60}
  - {series: 'tensor_fusion_evictions_total{cause="Preempted"}', values: 0+1x60}
  - {series: 'tensor_fusion_pool_orders{pool="p", phase="Failed", reason="OutOfStock"}', values: 1x45 stale _ 1x12}
  - {series: 'up{job="tensor-fusion-kubelet-plugin", node="down"}', values: 0x60}
  - {series: 'tensor_fusion_gpu_healthy{node="n", gpu="g"}', values: 0x60}
  - {series: 'tensor_fusion_plugin_claims_total{node="n", operation="prepare", result="failure"}', values: 0+1x60}
  - {series: 'tensor_fusion_plugin_call_duration_seconds_bucket{node="n", operation="prepare", le="10"}', values: 0x60}
  - {series: 'tensor_fusion_plugin_call_duration_seconds_bucket{node="n", operation="prepare", le="20"}', values: 0+1x60}
  - {series: 'tensor_fusion_plugin_call_duration_seconds_bucket{node="n", operation="prepare", le="+Inf"}', values: 0+1x60}
  promql_expr_test:
  - eval_time: 60m
    expr: *firing
    exp_samples:
    - {value: 1, labels: '{alertname="TensorFusionQueueStalled"}'}
    - {value: 1, labels: '{alertname="TensorFusionCertificateExpiring"}'}
    - {value: 1, labels: '{alertname="TensorFusionPodsWaiting", reason="WaitingForGPU"}'}
    - {value: 1, labels: '{alertname="TensorFusionReleasesFailing"}'}
    - {value: 1, labels: '{alertname="TensorFusionPoolNearlyFull", pool="memory"}'}
    - {value: 1, labels: '{alertname="TensorFusionPoolNearlyFull", pool="compute"}'}
    - {value: 1, labels: '{alertname="TensorFusionNodesNotReady", pool="p"}'}
    - {value: 1, labels: '{alertname="TensorFusionQuotaNearlyUsed", claim_namespace="ns", resource="workers"}'}
    - {value: 1, labels: '{alertname="TensorFusionEvictionsFrequent", cause="Preempted"}'}
    - {value: 1, labels: '{alertname="TensorFusionOrdersFailing", pool="p"}'}
    - {value: 1, labels: '{alertname="TensorFusionPluginDown", node="down"}'}
    - {value: 1, labels: '{alertname="TensorFusionGPUUnhealthy", node="n", gpu="g"}'}
    - {value: 1, labels: '{alertname="TensorFusionClaimsFailing", node="n", operation="prepare"}'}
    - {value: 1, labels: '{alertname="TensorFusionPreparesSlow", node="n"}'}
