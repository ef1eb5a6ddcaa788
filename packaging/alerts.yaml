# Example Prometheus alerting rules for `stackpipe serve --metrics`. List this file under
# `rule_files`, and scrape the daemons in a job named stackpipe. docs/metrics.md defines each metric.
groups:
  - name: stackpipe
    rules:
      - alert: StackpipeDown
        expr: up{job="stackpipe"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The daemon on {{ $labels.instance }} does not respond.

      - alert: StackpipeNotReady
        expr: stackpipe_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The daemon on {{ $labels.instance }} cannot store profiles. /readyz gives the reason.

      - alert: StackpipeReloadFailed
        expr: stackpipe_reload_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The daemon on {{ $labels.instance }} refused its new configuration, and uses the previous one.

      - alert: StackpipeProfilesRejected
        expr: increase(stackpipe_rejected_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Profiles of the tenant {{ $labels.tenant }} are rejected, with the cause {{ $labels.cause }}.

      - alert: StackpipeProfilesDropped
        expr: increase(stackpipe_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Producers of the tenant {{ $labels.tenant }} drop profiles, with the cause {{ $labels.cause }}.

      - alert: StackpipeLagging
        expr: stackpipe_lag_seconds > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A profile of the tenant {{ $labels.tenant }} has waited {{ $value | humanizeDuration }} to be stored.

      - alert: StackpipeConnectionsRefused
        expr: increase(stackpipe_refused_connections_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Connections of the tenant {{ $labels.tenant }} are refused. Check max_connections.

      - alert: StackpipeWorkerRestarting
        expr: increase(stackpipe_worker_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The worker {{ $labels.worker }} on {{ $labels.instance }} keeps exiting or stalling.

      - alert: StackpipeExportBehind
        expr: stackpipe_destination_backlog_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A profile has waited {{ $value | humanizeDuration }} for {{ $labels.destination }}. `stackpipe stats` shows the last error.

      - alert: StackpipeProfilesUnexported
        expr: increase(stackpipe_unexported_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Profiles of the tenant {{ $labels.tenant }} will never be exported, with the cause {{ $labels.cause }}.
