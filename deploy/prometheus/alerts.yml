# Example alerts for masters that are scraped as in prometheus.yml. Fit the thresholds to your fleet.
groups:
  - name: mangrove
    rules:
      - alert: MangroveMasterDown
        expr: up{job="mangrove"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The master at {{ $labels.instance }}, or its API, does not answer.

      - alert: MangroveStoreFailing
        expr: mangrove_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The master at {{ $labels.instance }} cannot write to its disk.

      - alert: MangroveRelayDown
        expr: mangrove_relay_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No path leads to the relay {{ $labels.relay }}.

      - alert: MangroveAgentsDown
        expr: >-
          mangrove_relay_agents{state="down"} / ignoring (state) sum without (state) (mangrove_relay_agents)
          > 0.1 and ignoring (state) mangrove_relay_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the agents below {{ $labels.relay }} are down.

      # Agents that connect straight to the master are below no relay.
      - alert: MangroveFleetDown
        expr: mangrove_agents{state="down"} / ignoring (state) sum without (state) (mangrove_agents) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over a tenth of all the agents of {{ $labels.instance }} are down.

      - alert: MangroveResultsMissing
        expr: >-
          sum without (outcome) (rate(mangrove_job_targets_total{outcome=~"not_delivered|interrupted"}[15m]))
          / sum without (outcome) (rate(mangrove_job_targets_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the targets of jobs end with no result.

      - alert: MangroveQueuesBackedUp
        expr: mangrove_queued_bytes + mangrove_unstored_bytes > 64 * 1024 * 1024
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The links or the disk of {{ $labels.instance }} do not keep up.

      - alert: MangroveOutboxFilling
        expr: mangrove_outbox_depth > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An agent holds results that their master has not taken.

      - alert: MangroveMessagesRefused
        expr: increase(mangrove_refused_messages_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The master at {{ $labels.instance }} refused messages. Its log says whose.

      - alert: MangroveHistoryStalled
        expr: mangrove_history_stalled_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: The master at {{ $labels.instance }} cannot copy jobs to PostgreSQL.
