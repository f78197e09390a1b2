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
      - { series: 'stint_etcd_lease_held{instance="cut"}', values: 1x20 0x10 }
      - { series: 'stint_etcd_lease_held{instance="well"}', values: 1x10 0 1x19 }
      - { series: 'stint_etcd_recovering{instance="cut"}', values: 0x20 1x10 }
      - { series: 'stint_etcd_recovering{instance="well"}', values: 0x24 1 0x5 }
      - { series: 'stint_etcd_failed_writes_total{instance="cut"}', values: 0+3x30 }
      - { series: 'stint_etcd_failed_writes_total{instance="well"}', values: 0x21 9x9 }
      - { series: 'stint_catalog_saved{instance="full"}', values: 0x30 }
      - { series: 'stint_catalog_saved{instance="well"}', values: 1x30 }
      - { series: 'stint_cluster_nodes{job="bad", state="down"}', values: 1x30 }
      - { series: 'stint_cluster_nodes{job="well", state="down"}', values: 0x22 1x8 }
      - { series: 'stint_cluster_nodes{job="well", state="up"}', values: 3x30 }
      - { series: 'stint_cluster_databases{job="bad", state="unavailable"}', values: 0x22 2x8 }
      - { series: 'stint_cluster_databases{job="bad", state="degraded"}', values: 7x30 }
      - { series: 'stint_cluster_databases{job="well", state="degraded"}', values: 0x20 7x10 }
      - { series: 'stint_cluster_databases{job="well", state="healthy"}', values: 7x30 }
      - { series: 'stint_replication_lag_seconds{instance="slow"}', values: 0+2x30 }
      - { series: 'stint_replication_lag_seconds{instance="well"}', values: 1x24 60 1x5 }
      - { series: 'stint_archive_lag_seconds{instance="slow"}', values: 0+60x30 }
      - { series: 'stint_archive_lag_seconds{instance="well"}', values: 4x24 90 4x5 }
      - { series: 'stint_archive_failing{instance="cut"}', values: 1x30 }
      - { series: 'stint_archive_failing{instance="well"}', values: 0x24 1 0x5 }
    promql_expr_test:
      - eval_time: 25m
        expr: count by (alertname, instance, database) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="StintDown", instance="dead"}', value: 1 }
          - { labels: '{alertname="StintRestarting", instance="looping"}', value: 1 }
          - { labels: '{alertname="StintWithoutEtcd", instance="cut"}', value: 1 }
          - { labels: '{alertname="StintEtcdRecovering", instance="cut"}', value: 1 }
          - { labels: '{alertname="StintEtcdWritesFail", instance="cut"}', value: 1 }
          - { labels: '{alertname="StintCatalogNotSaved", instance="full"}', value: 1 }
          - { labels: '{alertname="StintNodeMissing"}', value: 1 }
          - { labels: '{alertname="StintDatabasesUnavailable"}', value: 1 }
          - { labels: '{alertname="StintDatabasesDegraded"}', value: 1 }
          - { labels: '{alertname="StintReplicationLag", instance="slow"}', value: 1 }
          - { labels: '{alertname="StintArchiveLag", instance="slow"}', value: 1 }
          - { labels: '{alertname="StintArchiveLag", instance="cut"}', value: 1 }
          - { labels: '{alertname="StintDatabaseBlocked", database="bad"}', value: 1 }
          - { labels: '{alertname="StintDatabaseNearQuota", database="bad"}', value: 1 }
          - { labels: '{alertname="StintDatabaseRefused", database="bad"}', value: 1 }
          - { labels: '{alertname="StintDatabaseSlow", database="bad"}', value: 1 }
