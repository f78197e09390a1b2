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
