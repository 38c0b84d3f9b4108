# Prometheus for a gapwatch and an Alertmanager on the same machine. The job may have any name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: gapwatch
    static_configs:
      - targets: ["127.0.0.1:9817"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]
