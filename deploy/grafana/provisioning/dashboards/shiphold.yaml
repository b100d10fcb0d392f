apiVersion: 1
providers:
  - name: shiphold
    type: file
    options:
      path: /etc/grafana/dashboards
