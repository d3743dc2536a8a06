# For daemons on plain hosts, with HTTP_ENDPOINT=:8080. Add this job to `scrape_configs` in prometheus.yml.
scrape_configs:
  # The rules and the dashboard rely on this name, and on the labels `node`, `clique` and `domain_uid`.
  - job_name: compute-domain-daemon
    scrape_interval: 30s
    file_sd_configs:
      # Beside prometheus.yml. Prometheus follows changes to it.
      - files: [compute-domain-targets.yaml]
    relabel_configs:
      # The target without its port, unless that file gives it a `node`. Use the names of IMEX's list of nodes.
      - source_labels: [node, __address__]
        regex: ;\[?(.+?)\]?:\d+
        target_label: node
      - target_label: domain_uid
        replacement: plain-hosts
