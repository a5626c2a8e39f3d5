# For the compose stack's monitoring profile.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [../alerts/joiner.yaml]

scrape_configs:
  - job_name: joiner
    # A pod's series has a namespace and a node of its own, which a target's labels must not replace.
    honor_labels: true
    static_configs:
      - labels: {cluster: local}
        targets: ["watcher:8080", "scheduler:8080", "launcher:8080", "steward:8080", "metrics:8080", "console:8080"]
