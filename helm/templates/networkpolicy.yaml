{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "broker-mcp.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "broker-mcp.labels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: {{ .Values.networkPolicy.publicFrom | toJson }}
      ports: [{ port: 8080 }]
    {{- /* An empty `from` would admit everyone. */}}
    {{- with .Values.networkPolicy.opsFrom }}
    - from: {{ toJson . }}
      ports: [{ port: 9090 }]
    {{- end }}
  egress:
    - to: {{ .Values.networkPolicy.dns | toJson }}
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- range .Values.networkPolicy.backends }}
    - {{ toJson . }}
    {{- end }}
    {{- /* An empty `to` would open every address. */}}
    {{- if not .Values.archive.networks }}
    {{- fail "archive.networks must list the archive endpoint's networks, or the network policy would cut it off" }}
    {{- end }}
    - to:
        {{- range .Values.archive.networks }}
        - ipBlock: { cidr: {{ quote . }} }
        {{- end }}
      ports: [{ port: {{ regexFind ":[0-9]+$" .Values.archive.endpoint | trimPrefix ":" | default 443 }} }]
    {{- range .Values.egress }}
    {{- if .proxy }}
    {{- $proxy := splitList ":" .proxy }}
    - to: [{ ipBlock: { cidr: {{ first $proxy }}/32 } }]
      ports: [{ port: {{ last $proxy }} }]
    {{- else }}
    - to:
        {{- range .networks }}
        - ipBlock: { cidr: {{ quote . }} }
        {{- end }}
      ports: [{ port: 443 }]
    {{- end }}
    {{- end }}
{{- end }}
