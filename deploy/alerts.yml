# Prometheus rules for nodes that are scraped as the job "stint".
groups:
  - name: stint
    rules:
      - alert: StintDown
        expr: up{job="stint"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: StintRestarting
        expr: changes(process_start_time_seconds{job="stint"}[15m]) > 2
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"

      - alert: StintWithoutEtcd
        expr: avg_over_time(stint_etcd_lease_held[2m]) < 0.75
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} serves no tenant, because it cannot hold a lease in etcd"

      - alert: StintEtcdRecovering
        expr: stint_etcd_recovering == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "etcd has been restored or lost. The log of {{ $labels.instance }} says what it waits for"

      - alert: StintEtcdWritesFail
        expr: increase(stint_etcd_failed_writes_total[5m]) > 0
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: "Writes from {{ $labels.instance }} to etcd keep failing, so failovers may too. Is etcd out of space?"

      - alert: StintCatalogNotSaved
        expr: stint_catalog_saved == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot write its copy of the catalog, which a lost etcd is rebuilt from"

      - alert: StintNodeMissing
        expr: max by (job) (stint_cluster_nodes{state="down"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} nodes are down, and have not been dropped"

      - alert: StintDatabasesUnavailable
        expr: max by (job) (stint_cluster_databases{state="unavailable"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} databases have no primary, and no copy that can be promoted"

      - alert: StintDatabasesDegraded
        expr: max by (job) (stint_cluster_databases{state="degraded"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} databases have a copy that is down or out of sync. See sys.replication"

      - alert: StintReplicationLag
        expr: stint_replication_lag_seconds > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A copy is {{ $value | humanizeDuration }} behind its primary on {{ $labels.instance }}"

      - alert: StintArchiveLag
        expr: stint_archive_lag_seconds > 60 or stint_archive_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The archive of {{ $labels.instance }} is behind or cannot be written; the node's log says why"

      - alert: StintDatabaseBlocked
        expr: avg_over_time(stint_database_blocked[5m]) > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }} is refused for CPU debt most of the time"

      - alert: StintDatabaseNearQuota
        expr: stint_database_pages / stint_database_quota_pages > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }} has used {{ $value | humanizePercentage }} of its {{ $labels.kind }}_quota"

      - alert: StintDatabaseRefused
        expr: rate(stint_database_refusals_total{reason!~"cpu_debt|killed|statement_timeout"}[5m]) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.database }} keeps being refused for {{ $labels.reason }}"

      - alert: StintDatabaseSlow
        expr: histogram_quantile(0.5, rate(stint_database_statement_duration_seconds_bucket[5m])) > 0.5
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "Most statements of {{ $labels.database }} take over half a second"
