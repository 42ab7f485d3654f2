#!/usr/bin/env bash
# Writes the API's Go package into ./api, with the plugins that go.mod pins.
set -euo pipefail
protoc --proto_path=../../proto \
  --plugin=protoc-gen-go="$(go tool -n protoc-gen-go)" \
  --plugin=protoc-gen-go-grpc="$(go tool -n protoc-gen-go-grpc)" \
  --go_out=module=loadstone.example:. --go-grpc_out=module=loadstone.example:. \
  ../../proto/loadstone/v1/*.proto
