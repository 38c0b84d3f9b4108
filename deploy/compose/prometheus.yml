global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: gapwatch
    static_configs:
      - targets: ["gapwatch:9817"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]
