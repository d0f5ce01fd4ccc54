# Prometheus rules. They assume honor_labels, so that `namespace` is the workload's.
groups:
  - name: stayput
    rules:
      - alert: StayputStalled
        expr: max by (namespace, kind, name) (stayput_runs{phase="Stalled"}) > 0
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} has stalled. `stayput status` says why.'

      - alert: StayputForgotten
        expr: max by (namespace, kind, name) (stayput_runs{phase=~"Waiting|Paused"}) > 0
        for: 24h
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} has been held half way for a day.'

      # increase() misses a series whose first sample is already 1, hence the second half.
      - alert: StayputFailed
        expr: >-
          increase(stayput_stalls_total[15m]) > 0
          or (stayput_stalls_total > 0 unless stayput_stalls_total offset 15m)
        labels: { severity: warning }
        annotations:
          summary: 'A rollout of {{ $labels.kind }} {{ $labels.name }} stalled or rolled back.'

      - alert: StayputFellBack
        expr: >-
          increase(stayput_fallbacks_total[15m]) > 0
          or (stayput_fallbacks_total > 0 unless stayput_fallbacks_total offset 15m)
        labels: { severity: info }
        annotations:
          summary: 'Pods of {{ $labels.name }} were recreated after an update in place failed.'

      - alert: StayputSlowPods
        expr: >-
          histogram_quantile(0.9,
          sum by (namespace, kind, name, le) (rate(stayput_pod_downtime_seconds_bucket[30m]))) > 300
        labels: { severity: warning }
        annotations:
          summary: 'One in ten pods of {{ $labels.name }} is down for over five minutes.'

      - alert: StayputCutOff
        expr: max by (dependency) (stayput_dependency_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'No worker can reach {{ $labels.dependency }}, so no rollout moves.'

      - alert: StayputNoWorker
        expr: absent(stayput_dependency_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'No worker is up. Rollouts wait, new pods ignore steps and pins, and new gated pods stay unready.'
