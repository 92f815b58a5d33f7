# See docs/deployment.md, and example-values.yaml for a whole set-up.

image:
  repository: "" # Required: built from deploy/Dockerfile.
  tag: "" # Default: the chart's appVersion.
  pullSecrets: []

publicUrl: "" # Required, as https://mcp.example.in
trustedProxies: [] # Required: the ingress controller's networks.

# Required: the rest of the config file, as TOML, with at least one [[brokers]] table.
config: ""

# Required: how broker traffic leaves. Each route has a `name`, the `address` that the broker sees, and either
# `proxy` (IP:PORT) or, behind a NAT with that address, the broker's `networks` to reach directly.
egress: []

# Required: the S3 bucket to which the audit log is copied.
archive:
  endpoint: "" # As https://s3.ap-south-1.amazonaws.com
  region: ""
  bucket: ""
  prefix: ""
  networks: [] # The endpoint's, which the network policy opens.
  withoutObjectLock: false # Accepts a bucket that is not WORM.

# Required: a Secret with BROKER_MCP_MASTER_KEY, BROKER_MCP_DATABASE_URL, BROKER_MCP_REDIS_URL,
# BROKER_MCP_S3_ACCESS_KEY_ID, BROKER_MCP_S3_SECRET_ACCESS_KEY and the brokers' secrets.
existingSecret: ""
# Required: another with BROKER_MCP_OWNER_DATABASE_URL. Only the migration job gets it.
ownerSecret: ""

env: {} # Such as OTEL_EXPORTER_OTLP_ENDPOINT.
volumes: [] # For a private CA, a disclosure or a calendar.
volumeMounts: []

replicas: 2 # With autoscaling, the least.
autoscaling:
  enabled: true
  maxReplicas: 6
  cpuPercent: 70

resources:
  requests: { cpu: 500m, memory: 256Mi }
  limits: { memory: 1Gi }

drainDelaySeconds: 10 # How long the ingress may take to stop sending to a pod.
nodeSelector: {}
tolerations: []

ingress:
  enabled: true
  className: ""
  tlsSecret: ""
  annotations: {}

serviceMonitor:
  enabled: false
  labels: {}

networkPolicy:
  enabled: true
  publicFrom: [] # Required: the peers that may reach the public port.
  opsFrom: [] # The peers that may reach the ops port. With none, no pod may.
  backends: [] # Required: egress rules for Postgres, Redis, and any collector.
  dns:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
