# For `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: a healthy service raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="shiphold"}', values: 1x20}
      - {series: shiphold_stored_timestamp_seconds, values: 0+60x20}
      - {series: 'shiphold_router_silence_seconds{router="a"}', values: 1x20}
      - {series: shiphold_config_applied, values: 1x20}
      - {series: 'shiphold_experiment_phase{experiment="e",phase="running"}', values: 1x20}
      - {series: 'shiphold_experiment_hold_reason{experiment="e",reason="too_early"}', values: 1x20}
      - {series: 'shiphold_experiment_phase{experiment="old",phase="stopped"}', values: 1x20}
      - {series: 'shiphold_metric_verdict{experiment="old",verdict="breached"}', values: 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 15m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="shiphold"}', values: 0x20}
      - {series: shiphold_stored_timestamp_seconds, values: 0x20}
      - {series: 'shiphold_router_silence_seconds{router="a"}', values: 0+60x20}
      - {series: shiphold_config_applied, values: 0x20}
      - {series: 'shiphold_experiment_phase{experiment="e",phase="running"}', values: 1x20}
      - {series: 'shiphold_experiment_hold_reason{experiment="e",reason="lost_events"}', values: 1x20}
      - {series: 'shiphold_metric_verdict{experiment="e",verdict="breached"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="ShipholdAnalysisDown"}', value: 1}
          - {labels: '{alertname="ShipholdEventsNotStored"}', value: 1}
          - {labels: '{alertname="ShipholdRouterSilent"}', value: 1}
          - {labels: '{alertname="ShipholdConfigNotApplied"}', value: 1}
          - {labels: '{alertname="ShipholdDataUnsound"}', value: 1}
          - {labels: '{alertname="ShipholdGuardrailBreached"}', value: 1}
