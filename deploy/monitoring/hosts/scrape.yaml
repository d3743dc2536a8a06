# For daemons on plain hosts, with HTTP_ENDPOINT=:8080. Name this file under `scrape_config_files` in prometheus.yml.
# Before Prometheus 2.43, copy the job into `scrape_configs`, and put targets.yaml beside prometheus.yml.
scrape_configs:
  # The rules and the dashboard rely on this name, and on the labels `node`, `clique` and `domain_uid`.
  - job_name: compute-domain-daemon
    scrape_interval: 30s
    file_sd_configs:
      # Beside this file. Prometheus follows changes to it.
      - files: [targets.yaml]
    relabel_configs:
      # The target without its port, unless targets.yaml gives it a `node`.
      - source_labels: [node, __address__]
        regex: ;\[?(.+?)\]?:\d+
        target_label: node
      - target_label: domain_uid
        replacement: plain-hosts
