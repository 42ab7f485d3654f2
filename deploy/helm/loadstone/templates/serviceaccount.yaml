apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "loadstone.name" . }}
  labels: {{- include "loadstone.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
