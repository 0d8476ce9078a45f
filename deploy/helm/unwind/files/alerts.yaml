# Written by deploy/generate.py from deploy/alerts.yaml. Do not edit.
# A Prometheus rule file. Each alert has a runbook entry under its own name in docs/monitoring.md.
# Replicas of one installation share `namespace` and `job`, so each fault pages once.
groups:
  - name: unwind
    rules:
      - alert: UnwindTeardownStuck
        # A managed database or cluster can take twenty minutes to go.
        expr: max by (namespace, job, cluster, reason) (unwind_oldest_wait_seconds) > 1800
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A Teardown is stuck in cluster {{ $labels.cluster }}
          description: >-
            A Teardown has waited {{ $value | humanizeDuration }} in cluster {{ $labels.cluster }}, with reason
            {{ $labels.reason }}. `kubectl get teardowns` names it.
          runbook: docs/monitoring.md#unwindteardownstuck
      - alert: UnwindObjectsStuck
        # With the five minutes before an object counts as stuck, this is half an hour too.
        expr: max by (namespace, job, cluster, reason) (unwind_findings{stage="Stuck"}) > 0
        for: 25m
        labels:
          severity: warning
        annotations:
          summary: Objects are stuck terminating in cluster {{ $labels.cluster }}
          description: >-
            The root cause is {{ $labels.reason }}. `unwind doctor` names the objects and gives the remedy.
          runbook: docs/monitoring.md#unwindobjectsstuck
      - alert: UnwindClusterUnreachable
        expr: min by (namespace, job, cluster) (unwind_cluster_reachable) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Unwind cannot read cluster {{ $labels.cluster }}
          description: >-
            Whatever cluster {{ $labels.cluster }} may need is held until it can be read again.
            `kubectl describe remoteclusters` gives the error.
          runbook: docs/monitoring.md#unwindclusterunreachable
      - alert: UnwindNoLeader
        expr: max by (namespace, job) (unwind_leader) == 0 or absent(unwind_leader)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No Unwind replica is leading
          description: No Teardown moves, and the guard's holds are not being updated.
          runbook: docs/monitoring.md#unwindnoleader
      - alert: UnwindClusterUnguarded
        expr: max by (namespace, job, cluster) (unwind_cluster_guarded) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Cluster {{ $labels.cluster }} is not guarded
          description: >-
            A plain `kubectl delete` in cluster {{ $labels.cluster }} may take something that is protected or needed.
          runbook: docs/monitoring.md#unwindclusterunguarded
      - alert: UnwindBackupFailing
        expr: sum by (namespace, job) (increase(unwind_backup_failures_total[5m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Unwind cannot save a backup or a receipt
          description: A Teardown deletes nothing that it has not saved. `kubectl get teardowns` gives the error.
          runbook: docs/monitoring.md#unwindbackupfailing
      - alert: UnwindManyExpiries
        expr: sum by (namespace, job) (unwind_expiries{state=~"Announced|Due"}) > 50
        labels:
          severity: warning
        annotations:
          summary: Many objects are about to expire
          description: >-
            {{ $value }} objects are on notice. `unwind expiries` lists them. Removing their rule cancels it.
          runbook: docs/monitoring.md#unwindmanyexpiries
      - alert: UnwindExpiryHeld
        expr: max by (namespace, job, state) (unwind_expiries{state=~"Unreadable|Unannounced|Due"}) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Objects that should expire are {{ $labels.state }}
          description: "`unwind expiries` lists them, with the reason."
          runbook: docs/monitoring.md#unwindexpiryheld
      - alert: UnwindNotificationsFailing
        expr: sum by (namespace, job) (increase(unwind_notifications_total{result="failed"}[15m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Unwind cannot deliver its notifications
          description: People may not hear of an expiry before it happens. The log line `cannot notify` gives the error.
          runbook: docs/monitoring.md#unwindnotificationsfailing
      - alert: UnwindTokenNotRenewed
        # The daemon renews a token after a third of its life. This fires after half.
        expr: >-
          max by (namespace, job, cluster) (time() - (unwind_cluster_token_issue_timestamp_seconds
          + unwind_cluster_token_expiry_timestamp_seconds) / 2) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Unwind has not renewed its token for cluster {{ $labels.cluster }}
          description: Half of the token's life has passed. The log line `cannot renew the token` gives the error.
          runbook: docs/monitoring.md#unwindtokennotrenewed
