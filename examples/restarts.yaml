# Prometheus rules for restarts that Stayput did not ask for. They need kube-state-metrics, and
# honor_labels for the workers, so that `namespace`, `pod` and `container` are the restarted pod's.
groups:
  - name: stayput-restarts
    rules:
      - record: container:restarts:now
        expr: max by (namespace, pod, uid, container) (kube_pod_container_status_restarts_total)

      - record: container:restarts:15m_ago
        expr: >-
          min by (namespace, pod, uid, container)
          (min_over_time(kube_pod_container_status_restarts_total[15m]))

      # A planned restart counts once the container has reached its restartCount.
      - record: container:planned_restarts:increase15m
        expr: >-
          count by (namespace, pod, uid, container) (
            max by (namespace, pod, uid, container, restart) (max_over_time(stayput_planned_restart[2h]))
            <= ignoring (restart) group_left container:restarts:now
            > ignoring (restart) group_left container:restarts:15m_ago
          )

      # Use this in place of increase(kube_pod_container_status_restarts_total[15m]).
      - record: container:unplanned_restarts:increase15m
        expr: >-
          container:restarts:now - container:restarts:15m_ago
          - (container:planned_restarts:increase15m or container:restarts:now * 0)

      # `for` covers the time in which the restart has been scraped and the worker has not.
      - alert: ContainerRestarted
        expr: container:unplanned_restarts:increase15m > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.container }} of {{ $labels.pod }} has restarted, and no rollout asked for that.'
