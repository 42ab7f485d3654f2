# MODELS=/path/to/models docker compose -f deploy/compose.yaml up --build
# The ports are published on loopback only, as there is no authentication.
name: loadstone
services:
  loadstone:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [--root, /models, --allow-unauthenticated]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    volumes:
      - ${MODELS:-../examples/models}:/models:ro
      - store:/var/lib/loadstone
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped
  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
volumes:
  store:
