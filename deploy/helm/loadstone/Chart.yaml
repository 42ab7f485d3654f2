apiVersion: v2
name: loadstone
description: Serves model files as folders, tensors, graphs and code
version: 0.1.0
appVersion: 0.1.0
# gRPC probes.
kubeVersion: ">=1.27.0-0"
