groups:
  - name: shiphold
    rules:
      - alert: ShipholdAnalysisDown
        expr: up{job="shiphold"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The analysis service does not answer, so nothing watches the experiments.

      - alert: ShipholdEventsNotStored
        expr: time() - shiphold_stored_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events are over five minutes behind. `shiphold status` says where they wait.

      - alert: ShipholdRouterSilent
        expr: shiphold_router_silence_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: Router {{ $labels.router }} is silent. Start it again, or retire it.

      - alert: ShipholdConfigNotApplied
        expr: shiphold_config_applied == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The config file was refused. `shiphold status` says why.

      - alert: ShipholdDataUnsound
        expr: >-
          shiphold_experiment_hold_reason{reason=~"sample_ratio_mismatch|lost_events"}
          and on (experiment) shiphold_experiment_phase{phase="running"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.experiment }} cannot be trusted: {{ $labels.reason }}."

      - alert: ShipholdGuardrailBreached
        expr: >-
          shiphold_metric_verdict{verdict="breached"}
          and on (experiment) shiphold_experiment_phase{phase="running"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.experiment }}: {{ $labels.arm }} breaches {{ $labels.metric }}."
