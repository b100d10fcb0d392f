route:
  receiver: team
  group_by: [alertname, experiment]

receivers:
  # Alerts go nowhere until you add a destination here, such as slack_configs or webhook_configs.
  - name: team
