# Two replicas on the simulated broker, with monitoring. Its passwords are public, so it is not for real accounts.
name: broker-mcp

x-image: &image
  build: { context: ., dockerfile: deploy/Dockerfile }
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - ./deploy/compose/broker-mcp.toml:/etc/broker-mcp/broker-mcp.toml:ro
    - gateway:/var/lib/broker-mcp

x-environment: &environment
  BROKER_MCP_CONFIG: /etc/broker-mcp/broker-mcp.toml
  BROKER_MCP_DATABASE_URL: postgres://broker_mcp:serving@postgres:5432/broker_mcp
  BROKER_MCP_REDIS_URL: redis://redis:6379
  BROKER_MCP_MASTER_KEY_FILE: /var/lib/broker-mcp/master.key
  BROKER_MCP_SANDBOX_SECRET: sandbox-secret

x-gateway: &gateway
  <<: *image
  command: [serve]
  environment:
    <<: *environment
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    OTEL_METRICS_EXPORTER: none # Prometheus scrapes them.
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_started }
    sandbox: { condition: service_started }
  stop_grace_period: 90s
  restart: unless-stopped

services:
  gateway-1: *gateway
  gateway-2: *gateway

  master-key:
    <<: *image
    entrypoint: [sh, -c, "umask 077 && { test -s master.key || broker-mcp keys generate > master.key; }"]

  migrate:
    <<: *image
    command: [migrate]
    environment:
      <<: *environment
      BROKER_MCP_OWNER_DATABASE_URL: postgres://broker_mcp_owner:owner@postgres:5432/broker_mcp
    depends_on:
      master-key: { condition: service_completed_successfully }
      postgres: { condition: service_healthy }

  sandbox:
    <<: *image
    command:
      - sandbox
      - --listen=0.0.0.0:8081
      - --redirect-url=http://127.0.0.1:8080/broker/sandbox/callback
      - --state-dir=/var/lib/broker-mcp
    volumes: ["sandbox:/var/lib/broker-mcp"]
    ports: ["127.0.0.1:8081:8081"] # The browser signs in here.

  proxy:
    image: haproxy:lts
    volumes: ["./deploy/compose/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on: [gateway-1, gateway-2]

  postgres:
    image: postgres:17
    environment: { POSTGRES_PASSWORD: superuser }
    volumes:
      - ./deploy/compose/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which opens only once the roles exist.
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    command: [redis-server, --save, ""]

  collector:
    image: otel/opentelemetry-collector:0.111.0
    volumes: ["./deploy/otel-collector.yaml:/etc/otelcol/config.yaml:ro"]

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    ports: ["127.0.0.1:9091:9090"]

  grafana:
    image: grafana/grafana:11.2.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/broker-mcp.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/dashboards/broker-mcp.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  gateway:
  sandbox:
  postgres:
