# Each series is healthy for ten minutes, and then breaks.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="broker-mcp",instance="a"}', values: 1x10 0x30 }
      - { series: 'up{job="broker-mcp",instance="b"}', values: 0x41 }
    alert_rule_test:
      - { alertname: GatewayDown, eval_time: 10m }
      - alertname: GatewayDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "No replica answers" }

  - interval: 1m
    input_series:
      - { series: 'up{job="broker-mcp",instance="a"}', values: 1x10 0x30 }
    alert_rule_test:
      - { alertname: ReplicaDown, eval_time: 10m }
      - alertname: ReplicaDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket, job: broker-mcp, instance: a }
            exp_annotations: { summary: "A replica does not answer" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_postgres_up', values: 1x10 0x30 }
    alert_rule_test:
      - { alertname: PostgresDown, eval_time: 10m }
      - alertname: PostgresDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "A replica cannot reach Postgres, and refuses calls" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_postgres_commits_lost', values: 0x10 1x30 }
    alert_rule_test:
      - { alertname: CommitsLost, eval_time: 10m }
      - alertname: CommitsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Postgres was failed over or restored, and new entries wait for staff" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_postgres_usable', values: 1x10 0x30 }
    alert_rule_test:
      - { alertname: PostgresUnusable, eval_time: 10m }
      - alertname: PostgresUnusable
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Postgres is read-only, out of disk, or behind a pooler that shares sessions" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_clock_skew_seconds{instance="a"}', values: 1x10 -10x30 }
    alert_rule_test:
      - { alertname: ClockSkewed, eval_time: 10m }
      - alertname: ClockSkewed
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page, instance: a }
            exp_annotations: { summary: "A replica's clock differs from Postgres's, so it is out of service" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_broker_requests_total{broker="z",route="a",outcome="address_rejected"}', values: _x11 1x60 2x20 }
      - { series: 'broker_mcp_broker_requests_total{broker="z",route="b",outcome="refused"}', values: 0+5x90 }
    alert_rule_test:
      - { alertname: AddressRejected, eval_time: 10m }
      - alertname: AddressRejected
        eval_time: 30m
        exp_alerts: &rejected
          - exp_labels: { severity: page, broker: z, route: a }
            exp_annotations: { summary: "A broker rejects the address of an egress route" }
      - { alertname: AddressRejected, eval_time: 60m }
      - { alertname: AddressRejected, eval_time: 80m, exp_alerts: *rejected }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_redis_up', values: 1x10 0x30 }
    alert_rule_test:
      - { alertname: RedisDown, eval_time: 10m }
      - alertname: RedisDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: "A replica cannot reach Redis, and counts limits alone" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_egress_up{route="mumbai-1"}', values: 1x10 0x30 }
      - { series: 'broker_mcp_broker_requests_total{route="mumbai-1",outcome="unreachable"}', values: 0x10 60+60x30 }
      - { series: 'broker_mcp_egress_up{route="idle"}', values: 0x41 }
    alert_rule_test:
      - { alertname: EgressDown, eval_time: 10m }
      - alertname: EgressDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page, route: mumbai-1 }
            exp_annotations: { summary: "An egress route is down" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_calls_total{outcome="ok"}', values: 0+600x41 }
      - { series: 'broker_mcp_calls_total{outcome="internal_error"}', values: 0+1x10 300+300x30 }
    alert_rule_test:
      - { alertname: GatewayErrors, eval_time: 10m }
      - alertname: GatewayErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Over 1% of calls fail on our side" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_call_own_seconds_bucket{le="0.1"}', values: 0+600x10 6000x30 }
      - { series: 'broker_mcp_call_own_seconds_bucket{le="1"}', values: 0+600x41 }
      - { series: 'broker_mcp_call_own_seconds_bucket{le="+Inf"}', values: 0+600x41 }
    alert_rule_test:
      - { alertname: GatewaySlow, eval_time: 10m }
      - alertname: GatewaySlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: "Our own part of a call is slow" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_limiter_refusals_total{limiter="shed"}', values: 0x10 60+60x30 }
      - { series: 'broker_mcp_limiter_refusals_total{limiter="calls"}', values: 0+600x41 }
    alert_rule_test:
      - { alertname: SheddingLoad, eval_time: 10m }
      - alertname: SheddingLoad
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Replicas are full, and answer 503" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_broker_requests_total{broker="kite",outcome="ok"}', values: 0+600x41 }
      - { series: 'broker_mcp_broker_requests_total{broker="kite",outcome="failed"}', values: 0+1x10 300+300x30 }
    alert_rule_test:
      - { alertname: BrokerErrors, eval_time: 10m }
      - alertname: BrokerErrors
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page, broker: kite }
            exp_annotations: { summary: "Over 5% of requests to a broker fail" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_broker_request_seconds_bucket{broker="kite",le="1"}', values: 0+600x10 6000x30 }
      - { series: 'broker_mcp_broker_request_seconds_bucket{broker="kite",le="5"}', values: 0+600x41 }
      - { series: 'broker_mcp_broker_request_seconds_bucket{broker="kite",le="+Inf"}', values: 0+600x41 }
    alert_rule_test:
      - { alertname: BrokerSlow, eval_time: 10m }
      - alertname: BrokerSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket, broker: kite }
            exp_annotations: { summary: "A broker is slow" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_broker_budget_wait_seconds_bucket{broker="kite",le="1"}', values: 0+600x10 6000x30 }
      - { series: 'broker_mcp_broker_budget_wait_seconds_bucket{broker="kite",le="5"}', values: 0+600x41 }
      - { series: 'broker_mcp_broker_budget_wait_seconds_bucket{broker="kite",le="+Inf"}', values: 0+600x41 }
    alert_rule_test:
      - { alertname: BrokerBudgetSpent, eval_time: 10m }
      - alertname: BrokerBudgetSpent
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket, broker: kite }
            exp_annotations: { summary: "Calls queue for a broker's request budget" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_sign_in_steps_total{client="claude",outcome="ok"}', values: 0+600x41 }
      - { series: 'broker_mcp_sign_in_steps_total{client="claude",outcome="refused"}', values: 0+1x10 300+300x30 }
    alert_rule_test:
      - { alertname: SignInsFailing, eval_time: 10m }
      - alertname: SignInsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket, client: claude }
            exp_annotations: { summary: "One client's sign-ins fail" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_audit_failures_total', values: 0x10 1+1x30 }
    alert_rule_test:
      - { alertname: AuditFailing, eval_time: 10m }
      - alertname: AuditFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Audit records cannot be written, so their calls fail" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_audit_damage_total', values: 0x10 1x30 }
    alert_rule_test:
      - { alertname: AuditDamaged, eval_time: 10m }
      - alertname: AuditDamaged
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Audit records were lost, forged or changed in the database" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_audit_seal_lag_seconds', values: 1x10 300x30 }
    alert_rule_test:
      - { alertname: SealingStalled, eval_time: 10m }
      - alertname: SealingStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Audit records are not being sealed" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_audit_archive_lag_seconds', values: 60x10 2000x30 }
    alert_rule_test:
      - { alertname: ArchiveStalled, eval_time: 10m }
      - alertname: ArchiveStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: "Sealed records are not reaching the archive" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_oldest_unknown_order_seconds', values: 20x10 200x30 }
    alert_rule_test:
      - { alertname: OrderOutcomeUnknown, eval_time: 10m }
      - alertname: OrderOutcomeUnknown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "Nobody knows whether the broker has an order" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_instrument_list_age_seconds{broker="kite"}', values: 80000x10 100000x30 }
      - { series: 'broker_mcp_broker_requests_total{broker="kite",outcome="ok"}', values: 0+60x41 }
    alert_rule_test:
      - { alertname: InstrumentsStale, eval_time: 10m }
      - alertname: InstrumentsStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: ticket, broker: kite }
            exp_annotations: { summary: "A broker is in use with an old instrument list" }

  - interval: 1m
    input_series:
      - { series: 'broker_mcp_unreadable_rows_total{broker="kite",list="orders"}', values: 0x20 1x20 }
    alert_rule_test:
      - { alertname: BrokerRowsUnreadable, eval_time: 15m }
      - alertname: BrokerRowsUnreadable
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: ticket, broker: kite, list: orders }
            exp_annotations: { summary: "Rows in a broker's list cannot be read" }
