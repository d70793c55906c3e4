# Alert rules for Prometheus. docs/monitoring.md says what each means.
# Every gateway reports the whole cluster, so each rule first folds their copies with `max by`.
groups:
  - name: deadheat-jobs
    rules:
      - alert: DeadheatShardStopped
        expr: >
          max by (job, deployment, shard) (deadheat_shard_replicas) == 0
          and max by (job, deployment, shard) (deadheat_shard_replicas_wanted) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.deployment }} has no replica running."
      - alert: DeadheatShardShortOfReplicas
        expr: >
          (max by (job, deployment, shard) (deadheat_shard_replicas) > 0)
          < max by (job, deployment, shard) (deadheat_shard_replicas_wanted)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.deployment }} has fewer replicas than it asks for."
      - alert: DeadheatShardBlocked
        expr: min by (job, deployment, shard) (deadheat_replica_blocked) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Every replica of shard {{ $labels.shard }} of {{ $labels.deployment }} keeps failing."
      - alert: DeadheatLagging
        expr: >
          max by (job, deployment) (deadheat_shard_lag_seconds) > 60
          and max by (job, deployment) (deadheat_deployment_active) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.deployment }} is {{ $value | humanizeDuration }} behind its input."
      - alert: DeadheatDeadLetters
        expr: max by (job, deployment) (increase(deadheat_dead_letters_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.deployment }} has given up on records in the last ten minutes."
      - alert: DeadheatWorkerCrashing
        expr: max by (job, deployment, node) (increase(deadheat_worker_restarts_total[10m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.deployment }} keeps crashing on {{ $labels.node }}."
      - alert: DeadheatServiceDown
        expr: >
          max by (job, deployment) (deadheat_service_instances) == 0
          and max by (job, deployment) (deadheat_deployment_active) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No instance of {{ $labels.deployment }} takes calls."

  - name: deadheat-cluster
    rules:
      - alert: DeadheatNoGateway
        expr: absent(deadheat_node_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No gateway can be scraped, so most of the other alerts are blind."
      - alert: DeadheatNodeDown
        expr: max by (job, node, service) (deadheat_node_up) == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.service }} {{ $labels.node }} does not answer."
      - alert: DeadheatStoreFailing
        expr: max by (job, backend, node) (increase(deadheat_store_errors_total[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "The store of backend {{ $labels.backend }} keeps failing {{ $labels.node }}."
      - alert: DeadheatStoreSlow
        expr: >
          histogram_quantile(0.99, max by (job, backend, node, le)
          (rate(deadheat_store_duration_seconds_bucket{operation="commit"}[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One commit in a hundred to backend {{ $labels.backend }} takes {{ $value | humanizeDuration }}."
      - alert: DeadheatCleaningFailing
        expr: max by (job, backend, node) (increase(deadheat_cleaning_failures_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The cleaner of {{ $labels.node }} keeps failing."
      - alert: DeadheatCleaningHeldBack
        expr: max by (job, queue) (deadheat_queue_stuck_holds) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "A reader that is not moving keeps {{ $labels.queue }} from being cleaned."
      # For certificates that last only days, take a shorter time than this week.
      - alert: DeadheatCertificateExpiring
        expr: min by (job, node) (deadheat_tls_certificate_expiry_seconds) - time() < 7 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The TLS certificate of {{ $labels.node }} expires within a week."
