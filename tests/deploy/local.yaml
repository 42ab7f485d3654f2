# One replica on a volume, with every kind of credential.
models:
  - name: shared
    persistentVolumeClaim: {claimName: models}
tls: {secretName: certificate, mutual: true}
tokens: {secretName: tokens}
extraArgs: [--max-streams=256]
extraVolumes: [{name: authorities, configMap: {name: company}}]
extraVolumeMounts: [{name: authorities, mountPath: /etc/company, readOnly: true}]
