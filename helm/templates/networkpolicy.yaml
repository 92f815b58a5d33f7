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
