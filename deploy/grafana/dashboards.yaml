# For the compose stack's monitoring profile.
apiVersion: 1
providers:
  - name: Joiner
    type: file
    options: {path: /etc/joiner/dashboards}
