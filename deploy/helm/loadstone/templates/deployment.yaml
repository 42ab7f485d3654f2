{{- include "loadstone.validate" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "loadstone.name" . }}
  labels: {{- include "loadstone.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- if .Values.store.url }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
    {{- else }}
    # A local store admits one server at a time.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "loadstone.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "loadstone.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "loadstone.name" . }}
      automountServiceAccountToken: false
      # They would add variables named LOADSTONE_*.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.seconds 5 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      containers:
        - name: server
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --listen=[::]:50051
            {{- if (.Values.http).enabled }}
            - --http-listen=[::]:8080
            {{- else }}
            # An empty address overrides the image's.
            - --http-listen
            - ""
            {{- end }}
            - --health-listen=[::]:50052
            - --metrics-listen=[::]:9464
            - {{ printf "--store=%s" (.Values.store.url | default "/var/lib/loadstone/store") | quote }}
            - --cache-dir=/var/cache/loadstone
            - --disk-cache-bytes={{ .Values.cache.remoteBytes }}
            - --max-spill-bytes={{ .Values.cache.spillBytes }}
            - --drain-delay-seconds={{ int .Values.drain.delaySeconds }}
            - --drain-seconds={{ int .Values.drain.seconds }}
            {{- range .Values.models }}
            - {{ printf "--root=/models/%s" .name | quote }}
            {{- end }}
            {{- range .Values.allow }}
            - {{ printf "--allow=%s" . | quote }}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - --tls-cert=/etc/loadstone/tls/tls.crt
            - --tls-key=/etc/loadstone/tls/tls.key
            {{- end }}
            {{- if .Values.tls.mutual }}
            - --tls-client-ca=/etc/loadstone/tls/ca.crt
            {{- end }}
            {{- if .Values.tokens.secretName }}
            - --tokens-file=/etc/loadstone/tokens/tokens
            {{- end }}
            {{- if .Values.allowUnauthenticated }}
            - --allow-unauthenticated
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{- toYaml .Values.env | nindent 12 }}
          envFrom: {{- toYaml .Values.envFrom | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 50051}
            {{- if (.Values.http).enabled }}
            - {name: http, containerPort: 8080}
            {{- end }}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50052}
            timeoutSeconds: 5
            failureThreshold: 6
          # The kubelet evicts a pod whose cache outgrows the node. Remote bytes fill it in time.
          {{- $disk := ternary "1Gi" .Values.cache.sizeLimit (empty (or .Values.allow .Values.store.url)) }}
          {{- $cache := dict "requests" (dict "ephemeral-storage" $disk) }}
          resources: {{- toYaml (merge (deepCopy (.Values.resources | default dict)) $cache) | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/loadstone}
            {{- if not .Values.store.url }}
            - {name: store, mountPath: /var/lib/loadstone}
            {{- end }}
            {{- range .Values.models }}
            - {name: "models-{{ .name }}", mountPath: "/models/{{ .name }}", readOnly: true}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/loadstone/tls, readOnly: true}
            {{- end }}
            {{- if .Values.tokens.secretName }}
            - {name: tokens, mountPath: /etc/loadstone/tokens, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: {{ .Values.cache.sizeLimit }}}
        {{- if not .Values.store.url }}
        - name: store
          persistentVolumeClaim:
            claimName: {{ .Values.store.existingClaim | default (include "loadstone.name" .) | quote }}
        {{- end }}
        {{- range .Values.models }}
        - name: "models-{{ .name }}"
          {{- $volume := omit (deepCopy .) "name" }}
          {{- /* Otherwise the kubelet gives all of the volume's files to fsGroup. */}}
          {{- range $kind := list "persistentVolumeClaim" "csi" "nfs" }}
          {{- with get $volume $kind }}{{ $_ := set . "readOnly" true }}{{ end }}
          {{- end }}
          {{- toYaml $volume | nindent 10 }}
        {{- end }}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.tokens.secretName }}
        - name: tokens
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
