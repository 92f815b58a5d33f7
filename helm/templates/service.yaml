apiVersion: v1
kind: Service
metadata: {{- include "broker-mcp.metadata" . | nindent 2 }}
spec:
  selector: {{- include "broker-mcp.gatewayLabels" . | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
    - { name: ops, port: 9090, targetPort: ops }
{{- if .Values.ingress.enabled }}
{{- $host := trimPrefix "https://" .Values.publicUrl }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "broker-mcp.metadata" . | nindent 2 }}
  annotations: {{ .Values.ingress.annotations | toJson }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ .Release.Name | quote }}, port: { name: http } }
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "broker-mcp.metadata" . | nindent 2 }}
    {{- range $name, $value := .Values.serviceMonitor.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name # The alerts and the dashboard select job="broker-mcp".
  selector:
    matchLabels: {{- include "broker-mcp.labels" . | nindent 6 }}
  endpoints:
    - { port: ops, path: /metrics, interval: 15s }
{{- end }}
