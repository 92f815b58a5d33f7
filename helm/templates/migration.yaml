{{- if eq .Values.ownerSecret .Values.existingSecret }}
{{- fail "ownerSecret must not be existingSecret: a gateway that holds the owner's password could alter the audit log" }}
{{- end }}
# The hook runs before the release's own ConfigMap is made or changed, so it has a copy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  broker-mcp.toml: | {{- include "broker-mcp.config" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "broker-mcp.labels" . | nindent 8 }}
    spec:
      {{- include "broker-mcp.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          args: [migrate]
          {{- include "broker-mcp.container" . | nindent 10 }}
          envFrom:
            - secretRef: { name: {{ .Values.existingSecret | quote }} }
            - secretRef: { name: {{ .Values.ownerSecret | quote }} }
      volumes:
        - { name: config, configMap: { name: {{ .Release.Name }}-migrate } }
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
