# Many replicas on a bucket.
store: {url: "s3://models/store"}
allow: ["hf://openai-community/", "s3://models/public/"]
autoscaling: {enabled: true}
allowUnauthenticated: true
serviceMonitor: {enabled: true, labels: {release: prometheus}}
envFrom:
  - secretRef: {name: bucket}
