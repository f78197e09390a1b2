rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="stint", instance="dead"}', values: 0x30 }
      - { series: 'up{job="stint", instance="well"}', values: 1x30 }
      - { series: 'process_start_time_seconds{job="stint", instance="looping"}', values: 0+60x30 }
      - { series: 'process_start_time_seconds{job="stint", instance="well"}', values: 0x20 99x10 }
      - { series: 'stint_database_blocked{database="bad"}', values: 1x30 }
      - { series: 'stint_database_blocked{database="well"}', values: 0x23 1 0x6 }
      - { series: 'stint_database_pages{database="bad", kind="disk"}', values: 95x30 }
      - { series: 'stint_database_quota_pages{database="bad", kind="disk"}', values: 100x30 }
      - { series: 'stint_database_pages{database="well", kind="disk"}', values: 95x30 }
      - { series: 'stint_database_refusals_total{database="bad", reason="disk_quota"}', values: 0+60x30 }
      - { series: 'stint_database_refusals_total{database="well", reason="killed"}', values: 0+60x30 }
      - { series: 'stint_database_statement_duration_seconds_bucket{database="bad", le="0.5"}', values: 0x30 }
      - { series: 'stint_database_statement_duration_seconds_bucket{database="bad", le="5"}', values: 0+9x30 }
      - { series: 'stint_database_statement_duration_seconds_bucket{database="bad", le="+Inf"}', values: 0+9x30 }
    promql_expr_test:
      - eval_time: 25m
        expr: count by (alertname, instance, database) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="StintDown", instance="dead"}', value: 1 }
          - { labels: '{alertname="StintRestarting", instance="looping"}', value: 1 }
          - { labels: '{alertname="StintDatabaseBlocked", database="bad"}', value: 1 }
          - { labels: '{alertname="StintDatabaseNearQuota", database="bad"}', value: 1 }
          - { labels: '{alertname="StintDatabaseRefused", database="bad"}', value: 1 }
          - { labels: '{alertname="StintDatabaseSlow", database="bad"}', value: 1 }
