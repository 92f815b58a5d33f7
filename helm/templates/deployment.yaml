apiVersion: v1
kind: ConfigMap
metadata: {{- include "broker-mcp.metadata" . | nindent 2 }}
data:
  broker-mcp.toml: | {{- include "broker-mcp.config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "broker-mcp.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  minReadySeconds: 5
  selector:
    matchLabels: {{- include "broker-mcp.gatewayLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "broker-mcp.gatewayLabels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "broker-mcp.config" . | sha256sum | quote }}
    spec:
      {{- include "broker-mcp.pod" . | nindent 6 }}
      # Long enough for a basket of orders to finish.
      terminationGracePeriodSeconds: {{ add .Values.drainDelaySeconds 120 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "broker-mcp.gatewayLabels" . | nindent 14 }}
      containers:
        - name: gateway
          args: [serve]
          {{- include "broker-mcp.container" . | nindent 10 }}
          envFrom:
            - secretRef: { name: {{ .Values.existingSecret | quote }} }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: ops, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: ops }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: ops }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: ops }
            periodSeconds: 3
            timeoutSeconds: 3
      volumes:
        - { name: config, configMap: { name: {{ .Release.Name | quote }} } }
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
