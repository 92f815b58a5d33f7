# Each alert has an entry under its own name in docs/runbook.md.
groups:
  - name: broker-mcp
    rules:
      - alert: GatewayDown
        expr: absent(up{job="broker-mcp"} == 1)
        for: 1m
        labels: { severity: page }
        annotations: { summary: "No replica answers" }

      - alert: ReplicaDown
        expr: up{job="broker-mcp"} == 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "A replica does not answer" }

      - alert: PostgresDown
        expr: min(broker_mcp_postgres_up) == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "A replica cannot reach Postgres, and refuses calls" }

      - alert: CommitsLost
        expr: max(broker_mcp_postgres_commits_lost) == 1
        labels: { severity: page }
        annotations: { summary: "Postgres was failed over or restored, and new entries wait for staff" }

      - alert: PostgresUnusable
        expr: min(broker_mcp_postgres_usable) == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: "Postgres is read-only, out of disk, or behind a pooler that shares sessions" }

      - alert: ClockSkewed
        expr: abs(broker_mcp_clock_skew_seconds) > 2
        for: 1m
        labels: { severity: page }
        annotations: { summary: "A replica's clock differs from Postgres's, so it is out of service" }

      - alert: RedisDown
        expr: min(broker_mcp_redis_up) == 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "A replica cannot reach Redis, and counts limits alone" }

      - alert: EgressDown
        expr: >-
          min by (route) (broker_mcp_egress_up) == 0
          and sum by (route) (rate(broker_mcp_broker_requests_total{outcome="unreachable"}[2m])) > 0
        for: 2m
        labels: { severity: page }
        annotations: { summary: "An egress route is down" }

      # The second half is for a first rejection, whose series has no earlier value to rise from.
      - alert: AddressRejected
        expr: >-
          sum by (broker, route) (
            increase(broker_mcp_broker_requests_total{outcome="address_rejected"}[30m]) > 0
            or broker_mcp_broker_requests_total{outcome="address_rejected"}
            unless last_over_time(broker_mcp_broker_requests_total{outcome="address_rejected"}[1h] offset 30m)
          )
        labels: { severity: page }
        annotations: { summary: "A broker rejects the address of an egress route" }

      - alert: GatewayErrors
        expr: >-
          sum(rate(broker_mcp_calls_total{outcome=~"gateway_unavailable|audit_unavailable|internal_error|route_removed"}[5m]))
          / sum(rate(broker_mcp_calls_total[5m])) > 0.01
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Over 1% of calls fail on our side" }

      - alert: GatewaySlow
        expr: histogram_quantile(0.99, sum by (le) (rate(broker_mcp_call_own_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: ticket }
        annotations: { summary: "Our own part of a call is slow" }

      - alert: SheddingLoad
        expr: sum(rate(broker_mcp_limiter_refusals_total{limiter="shed"}[5m])) > 0.1
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Replicas are full, and answer 503" }

      - alert: BrokerErrors
        expr: >-
          sum by (broker) (rate(broker_mcp_broker_requests_total{outcome=~"failed|unreachable"}[5m]))
          / sum by (broker) (rate(broker_mcp_broker_requests_total[5m])) > 0.05
        for: 2m
        labels: { severity: page }
        annotations: { summary: "Over 5% of requests to a broker fail" }

      - alert: BrokerSlow
        expr: histogram_quantile(0.99, sum by (le, broker) (rate(broker_mcp_broker_request_seconds_bucket[5m]))) > 2
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "A broker is slow" }

      - alert: BrokerBudgetSpent
        expr: histogram_quantile(0.99, sum by (le, broker) (rate(broker_mcp_broker_budget_wait_seconds_bucket[5m]))) > 3
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "Calls queue for a broker's request budget" }

      - alert: SignInsFailing
        expr: >-
          sum by (client) (increase(broker_mcp_sign_in_steps_total{outcome!="ok"}[15m])) > 10
          and sum by (client) (rate(broker_mcp_sign_in_steps_total{outcome!="ok"}[15m]))
          / sum by (client) (rate(broker_mcp_sign_in_steps_total[15m])) > 0.2
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "One client's sign-ins fail" }

      - alert: AuditFailing
        expr: sum(increase(broker_mcp_audit_failures_total[5m])) > 0
        labels: { severity: page }
        annotations: { summary: "Audit records cannot be written, so their calls fail" }

      - alert: AuditDamaged
        expr: sum(increase(broker_mcp_audit_damage_total[1h])) > 0
        labels: { severity: page }
        annotations: { summary: "Audit records were lost, forged or changed in the database" }

      - alert: SealingStalled
        expr: max(broker_mcp_audit_seal_lag_seconds) > 60
        for: 5m
        labels: { severity: page }
        annotations: { summary: "Audit records are not being sealed" }

      - alert: ArchiveStalled
        expr: max(broker_mcp_audit_archive_lag_seconds) > 900
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: "Sealed records are not reaching the archive" }

      - alert: OrderOutcomeUnknown
        expr: max(broker_mcp_oldest_unknown_order_seconds) > 120
        labels: { severity: page }
        annotations: { summary: "Nobody knows whether the broker has an order" }

      - alert: InstrumentsStale
        expr: >-
          max by (broker) (broker_mcp_instrument_list_age_seconds) > 26 * 3600
          and on (broker) sum by (broker) (rate(broker_mcp_broker_requests_total{outcome="ok"}[5m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations: { summary: "A broker is in use with an old instrument list" }

      - alert: BrokerRowsUnreadable
        expr: sum by (broker, list) (increase(broker_mcp_unreadable_rows_total[15m])) > 0
        labels: { severity: ticket }
        annotations: { summary: "Rows in a broker's list cannot be read" }
