apiVersion: 1
providers:
  - name: gapwatch
    folder: gapwatch
    type: file
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards/gapwatch
