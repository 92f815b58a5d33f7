image:
  repository: registry.example.in/broker-mcp

publicUrl: https://mcp.example.in
trustedProxies: [10.244.0.0/16]
existingSecret: broker-mcp
ownerSecret: broker-mcp-owner

config: |
  [oauth]
  fetch_client_documents = false # The network policy leaves no way to clients' hosts.

  [[brokers]]
  id = "zerodha"
  profile = "kite"
  api_key = "your-api-key"
  api_secret_env = "ZERODHA_API_SECRET"

egress:
  - { name: mumbai-1, address: 203.0.113.10, proxy: "10.0.8.5:3128" }

archive:
  endpoint: https://s3.ap-south-1.amazonaws.com
  region: ap-south-1
  bucket: example-broker-mcp-audit
  networks: [10.0.5.0/28] # A private endpoint for S3.

ingress:
  className: haproxy
  tlsSecret: mcp-example-in

serviceMonitor:
  enabled: true

networkPolicy:
  publicFrom:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: ingress } }
  opsFrom:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } }
  backends:
    - to: [{ ipBlock: { cidr: 10.0.4.0/28 } }]
      ports: [{ port: 5432 }, { port: 6379 }]
