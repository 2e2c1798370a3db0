# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a dead relay gives one alert, and a sick site another
    interval: 1m
    input_series:
      - {series: 'mangrove_relay_up{relay="dead"}', values: 1 0x20}
      - {series: 'mangrove_relay_agents{relay="dead", state="up"}', values: 50 0x20}
      - {series: 'mangrove_relay_agents{relay="dead", state="down"}', values: 0 50x20}
      - {series: 'mangrove_relay_up{relay="sick"}', values: 1x20}
      - {series: 'mangrove_relay_agents{relay="sick", state="up"}', values: 80x20}
      - {series: 'mangrove_relay_agents{relay="sick", state="down"}', values: 20x20}
      - {series: 'mangrove_relay_up{relay="well"}', values: 1x20}
      - {series: 'mangrove_relay_agents{relay="well", state="up"}', values: 99x20}
      - {series: 'mangrove_relay_agents{relay="well", state="down"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: MangroveRelayDown, exp_alerts: []}
      - eval_time: 15m
        alertname: MangroveRelayDown
        exp_alerts:
          - exp_labels: {severity: critical, relay: dead}
            exp_annotations: {summary: No path leads to the relay dead.}
      - eval_time: 15m
        alertname: MangroveAgentsDown
        exp_alerts:
          - exp_labels: {severity: warning, relay: sick}
            exp_annotations: {summary: Over a tenth of the agents below sick are down.}

  - name: each fault of a master fires, and a sound master is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="mangrove", instance="bad"}', values: 0x40}
      - {series: 'up{job="mangrove", instance="good"}', values: 1x40}
      - {series: 'mangrove_agents{instance="bad", state="up"}', values: 0x40}
      - {series: 'mangrove_agents{instance="bad", state="down"}', values: 30x40}
      - {series: 'mangrove_agents{instance="good", state="up"}', values: 29x40}
      - {series: 'mangrove_agents{instance="good", state="down"}', values: 1x40}
      - {series: 'mangrove_store_failing{instance="bad"}', values: 1x40}
      - {series: 'mangrove_store_failing{instance="good"}', values: 0x40}
      - {series: 'mangrove_job_targets_total{instance="bad", outcome="succeeded"}', values: 0+5x40}
      - {series: 'mangrove_job_targets_total{instance="bad", outcome="interrupted"}', values: 0+5x40}
      - {series: 'mangrove_job_targets_total{instance="good", outcome="failed"}', values: 0+50x40}
      - {series: 'mangrove_job_targets_total{instance="good", outcome="interrupted"}', values: 0+1x40}
      - {series: 'mangrove_queued_bytes{instance="bad"}', values: 100000000x40}
      - {series: 'mangrove_unstored_bytes{instance="bad"}', values: 0x40}
      - {series: 'mangrove_outbox_depth{instance="bad"}', values: 0+5x40}
      - {series: 'mangrove_outbox_depth{instance="good"}', values: 1x40}
      - {series: 'mangrove_refused_messages_total{instance="bad"}', values: 0+1x40}
      - {series: 'mangrove_refused_messages_total{instance="good"}', values: 7x40}
      - {series: 'mangrove_history_stalled_seconds{instance="bad"}', values: 0+60x40}
      - {series: 'mangrove_history_stalled_seconds{instance="good"}', values: 1x40}
    promql_expr_test:
      - eval_time: 40m
        expr: count by (instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{instance="bad"}', value: 8}
