{{- define "broker-mcp.labels" -}}
app.kubernetes.io/name: broker-mcp
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "broker-mcp.gatewayLabels" -}}
{{ include "broker-mcp.labels" . }}
app.kubernetes.io/component: gateway
{{- end }}

{{- define "broker-mcp.metadata" -}}
name: {{ .Release.Name | quote }}
labels: {{- include "broker-mcp.labels" . | nindent 2 }}
{{- end }}

{{- define "broker-mcp.config" -}}
public_url = {{ .Values.publicUrl | quote }}
listen = "0.0.0.0:8080"
ops_listen = "0.0.0.0:9090"
trusted_proxies = {{ .Values.trustedProxies | toJson }}
drain_delay_seconds = {{ .Values.drainDelaySeconds }}

{{ .Values.config }}
{{- with .Values.archive }}
[archive.s3]
endpoint = {{ .endpoint | quote }}
region = {{ .region | quote }}
bucket = {{ .bucket | quote }}
prefix = {{ .prefix | default "" | quote }}
without_object_lock = {{ .withoutObjectLock | default false }}
{{ end }}
{{- range .Values.egress }}
[[egress]]
name = {{ .name | quote }}
address = {{ .address | quote }}
{{ if .proxy }}proxy = "http://{{ .proxy }}"{{ else }}direct = true{{ end }}
{{ end }}
{{- end }}

{{/* What the gateway's pods and the migration's share. */}}
{{- define "broker-mcp.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ .Values.image.pullSecrets | toJson }}
nodeSelector: {{ .Values.nodeSelector | toJson }}
tolerations: {{ .Values.tolerations | toJson }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "broker-mcp.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
resources: {{ .Values.resources | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
env:
  - { name: BROKER_MCP_CONFIG, value: /etc/broker-mcp/broker-mcp.toml }
  {{- range $name, $value := .Values.env }}
  - { name: {{ $name | quote }}, value: {{ $value | quote }} }
  {{- end }}
volumeMounts:
  - { name: config, mountPath: /etc/broker-mcp, readOnly: true }
  {{- range .Values.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
