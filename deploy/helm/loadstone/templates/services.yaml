apiVersion: v1
kind: Service
metadata:
  name: {{ include "loadstone.name" . }}
  labels: {{- include "loadstone.labels" . | nindent 4 }}
spec:
  selector: {{- include "loadstone.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    {{- if (.Values.http).enabled }}
    - {name: {{ ternary "http" "https" (empty .Values.tls.secretName) }}, port: 8080, targetPort: http}
    {{- end }}
---
# Its name resolves to every ready pod, so that clients can spread their reads.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "loadstone.name" . }}-headless
  labels: {{- include "loadstone.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "loadstone.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: metrics, port: 9464, targetPort: metrics}
