apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "loadstone.name" . }}
  labels: {{- include "loadstone.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "loadstone.selector" . | nindent 6 }}
