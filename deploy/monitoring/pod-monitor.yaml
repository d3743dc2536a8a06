apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: compute-domain-daemon
spec:
  # A selector cannot ask for one of two labels, so the first relabeling does.
  selector: {}
  podMetricsEndpoints:
    # No `port` or `portNumber`: they select among declared ports, and the driver's pod declares none.
    - path: /metrics
      interval: 30s
      relabelings:
        # The daemon of a domain, or a static one.
        - &daemons
          action: keep
          sourceLabels:
            - __meta_kubernetes_pod_container_name
            - __meta_kubernetes_pod_labelpresent_resource_nvidia_com_computeDomain
            - __meta_kubernetes_pod_labelpresent_resource_nvidia_com_computeDomainDaemonSet
          regex: compute-domain-daemon;.*true.*
        # 8080 is the port of the default HTTP_ENDPOINT.
        - &ipv4
          action: replace
          sourceLabels: [__meta_kubernetes_pod_ip]
          regex: ([^:]+)
          replacement: $1:8080
          targetLabel: __address__
        - &ipv6
          action: replace
          sourceLabels: [__meta_kubernetes_pod_ip]
          regex: (.*:.*)
          replacement: '[$1]:8080'
          targetLabel: __address__
        # The rules and the dashboard rely on these four labels.
        - action: replace
          replacement: compute-domain-daemon
          targetLabel: job
        - &node
          action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        - &uid
          action: replace
          sourceLabels:
            - __meta_kubernetes_pod_label_resource_nvidia_com_computeDomain
            - __meta_kubernetes_pod_label_resource_nvidia_com_computeDomainDaemonSet
          regex: ;?([^;]+).*
          targetLabel: domain_uid
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_resource_nvidia_com_computeDomain_cliqueID]
          targetLabel: clique

    # Leaves only an `up` series for each unready pod, which tells a daemon that cannot start from a healthy Go daemon.
    - path: /metrics
      interval: 30s
      relabelings:
        - *daemons
        - action: drop
          sourceLabels: [__meta_kubernetes_pod_ready]
          regex: 'true'
        - *ipv4
        - *ipv6
        - action: replace
          replacement: compute-domain-daemon-unready
          targetLabel: job
        - *node
        - *uid
      metricRelabelings:
        - action: drop
          sourceLabels: [__name__]
          regex: .+
