{{/* Short enough to take a suffix within a DNS label. */}}
{{- define "loadstone.name" -}}
{{- ternary .Release.Name (printf "%s-loadstone" .Release.Name) (contains "loadstone" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "loadstone.selector" -}}
app.kubernetes.io/name: loadstone
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "loadstone.labels" -}}
{{ include "loadstone.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "loadstone.validate" -}}
{{- if and .Values.store.url (not (hasPrefix "s3://" .Values.store.url)) }}
  {{- fail "store.url must be s3://BUCKET[/PREFIX], or empty for a volume" }}
{{- end }}
{{- if and (not .Values.store.url) (or (gt (int .Values.replicas) 1) .Values.autoscaling.enabled) }}
  {{- fail "several replicas cannot share a local store: set store.url to s3://BUCKET, or keep one replica" }}
{{- end }}
{{- if and .Values.tls.mutual (not .Values.tls.secretName) }}
  {{- fail "tls.mutual needs tls.secretName" }}
{{- end }}
{{- if not (or .Values.tokens.secretName .Values.tls.mutual .Values.allowUnauthenticated) }}
  {{- fail "any pod could read, upload and delete models: set tokens.secretName or tls.mutual, or accept that with allowUnauthenticated=true" }}
{{- end }}
{{- end }}
