scrape_configs:
  - job_name: loadstone
    scrape_interval: 15s
    static_configs:
      - targets: ["loadstone:9464"]
