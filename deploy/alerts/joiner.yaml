# Each alert has a runbook of its name in docs/runbooks.md. None needs NATS in order to fire.
# If one Prometheus holds several clusters, give their targets a cluster label.
groups:
  - name: joiner
    rules:
      - alert: JoinerWorldStale
        # Karpenter has a series of this name too, which must not hide Joiner's.
        expr: max by (cluster) (karpenter_cluster_state_synced and on (cluster, job, instance) joiner_build_info) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Joiner's view of Kubernetes or EC2 is stale, so it launches and retires nothing.
          runbook: docs/runbooks.md#joinerworldstale

      - alert: JoinerNoLeader
        expr: |
          max by (cluster, component) (joiner_leader) == 0
          or absent(joiner_leader{component="watcher"})
          or absent(joiner_leader{component="scheduler"})
          or absent(joiner_leader{component="launcher"})
          or (absent(joiner_leader{component="steward"}) unless on () joiner_shadow_mode)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Joiner's {{ $labels.component }} has no active replica.
          runbook: docs/runbooks.md#joinernoleader

      - alert: JoinerBusUnreachable
        expr: max by (cluster, component) (joiner_bus_connected) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No replica of Joiner's {{ $labels.component }} can reach NATS.
          runbook: docs/runbooks.md#joinerbusunreachable

      - alert: JoinerPodsPendingTooLong
        expr: max by (cluster) (joiner_pods_oldest_pending_seconds) > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A pod has waited for a node for more than ten minutes.
          runbook: docs/runbooks.md#joinerpodspendingtoolong

      - alert: JoinerLaunchesFailing
        # Some classes need a person whatever else succeeds. The others matter only while nothing does.
        # increase misses what a new pool counted before its first scrape. Its series is known by having fewer samples.
        expr: |
          max by (cluster, class) (increase(joiner_launch_failures_total{class=~"quota|configuration|authorization"}[10m])) > 0
          or (
            max by (cluster, class) (increase(joiner_launch_failures_total[10m])) > 0
            unless on (cluster) (
              increase(karpenter_nodeclaims_created_total[10m]) > 0
              or (
                karpenter_nodeclaims_created_total > 0
                and count_over_time(karpenter_nodeclaims_created_total[10m])
                  < on (cluster, instance) group_left () max by (cluster, instance) (count_over_time(joiner_launch_failures_total[10m]))
              )
            )
          )
        for: 12m
        labels: {severity: warning}
        annotations:
          summary: Launches keep failing, with class {{ $labels.class }}.
          runbook: docs/runbooks.md#joinerlaunchesfailing

      - alert: JoinerDrainStuck
        expr: max by (cluster, nodepool, node_name) (joiner_nodes_draining) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Joiner has been draining {{ or $labels.node_name "nodes" }} for an hour.
          runbook: docs/runbooks.md#joinerdrainstuck

      - alert: JoinerMovesFailing
        # A return to preferences is an attempt, which fails for as long as the shortage lasts.
        expr: |
          sum by (cluster, reason) (
            max by (cluster, reason, outcome) (increase(joiner_moves_total{reason!="preference", outcome!="finished"}[2h]))
          ) >= 3
          unless max by (cluster, reason) (increase(joiner_moves_total{outcome="finished"}[2h])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Moves of {{ $labels.reason }} nodes keep failing, and none has finished for two hours.
          runbook: docs/runbooks.md#joinermovesfailing

      - alert: JoinerPaused
        expr: max by (cluster) (joiner_paused) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Joiner has been paused for half an hour, and launches and retires nothing.
          runbook: docs/runbooks.md#joinerpaused

      - alert: JoinerLagging
        expr: max by (cluster, component) (joiner_log_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Joiner's {{ $labels.component }} reads the log more than 30 seconds late.
          runbook: docs/runbooks.md#joinerlagging

      - alert: JoinerMetricsMissing
        expr: absent(joiner_build_info{component="metrics"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Joiner's metrics service is not being scraped, so the alerts on the world, pods and launches cannot fire.
          runbook: docs/runbooks.md#joinermetricsmissing
