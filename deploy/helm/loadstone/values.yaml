image:
  # Build it from deploy/Dockerfile and push it to a registry of your own.
  repository: loadstone
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one, or autoscaling, needs store.url.
replicas: 1
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilizationPercentage: 70

# Folders to serve, searched in order: each a name and any Kubernetes volume. They
# are attached read-only.
#   - name: shared
#     persistentVolumeClaim: {claimName: models}
models: []
# The hf:// and s3:// prefixes that callers may name.
allow: []

http:
  # Serve model folders on port 8080, to the hub's clients and to S3's.
  enabled: true

store:
  # s3://BUCKET[/PREFIX]. Empty: a volume, which only one replica can use.
  url: ""
  size: 100Gi
  storageClassName: ""
  # A claim to use in place of a new one.
  existingClaim: ""

# Each pod's disk for remote and inflated bytes, and for uploads on their way to
# a bucket. The two budgets must leave room for the largest upload. With allow
# or store.url the pod requests sizeLimit as ephemeral storage, and so stays
# Pending unless a node has that much; otherwise it requests 1Gi.
cache:
  sizeLimit: 64Gi
  remoteBytes: 32GiB
  spillBytes: 16GiB

# One of tokens.secretName, tls.mutual and allowUnauthenticated is required.
tls:
  # A Secret with tls.crt and tls.key, as cert-manager makes it.
  secretName: ""
  # Require client certificates that the Secret's ca.crt signed.
  mutual: false
tokens:
  # A Secret whose key "tokens" has lines of "read-only TOKEN" or
  # "read-write TOKEN".
  secretName: ""
allowUnauthenticated: false

# After SIGTERM: how long to take new calls while endpoints update, and then how
# long running ones may take.
drain:
  delaySeconds: 5
  seconds: 60

# Further flags, such as --max-streams=256.
extraArgs: []
# For HF_TOKEN and the AWS_* variables.
env: []
envFrom: []
# For files that those name, such as a CA bundle or a token file.
#   extraVolumes: [{name: ca, configMap: {name: company-ca}}]
#   extraVolumeMounts: [{name: ca, mountPath: /etc/company, readOnly: true}]
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

# The server keeps to 7/8 of the memory limit.
resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 4Gi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

disruptionBudget:
  maxUnavailable: 1
# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
