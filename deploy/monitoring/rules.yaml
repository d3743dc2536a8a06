# For a Prometheus without the operator, `spec` is a rule file as it stands.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: compute-domain-daemon
spec:
  groups:
    - name: compute-domain-daemon
      rules:
        # 1 for each daemon, with its domain's name and namespace. Alerts are also about daemons that have gone silent.
        - record: compute_domain_daemon:member
          expr: max without (index) (last_over_time(compute_domain_daemon_member_info[6h]))

        # A young daemon may have counted before its first scrape, which `increase` cannot see.
        - record: compute_domain_daemon:dead_members_lately
          expr: |
            increase(compute_domain_daemon_dead_members_total{action=~"marked|removed"}[15m]) > 0
            or
            compute_domain_daemon_dead_members_total{action=~"marked|removed"} > 0
              and ignoring (action) time() - process_start_time_seconds{job="compute-domain-daemon"} < 900

        # Which members those were: their series are new, or have risen. Version 0.1 has none.
        - record: compute_domain_daemon:dead_member
          expr: |
            (
              (
                max_over_time(compute_domain_daemon_dead_members_by_node_total[15m])
                  unless compute_domain_daemon_dead_members_by_node_total offset 15m
                or increase(compute_domain_daemon_dead_members_by_node_total[15m]) > 0
              ) and ignoring (peer_node) compute_domain_daemon:dead_members_lately
              or ignoring (peer_node) compute_domain_daemon:dead_members_lately
            ) * ignoring (action, peer_node, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member

        # Version 0.1 has no name for a peer.
        - record: compute_domain_daemon:unconnected
          expr: |
            (
              (compute_domain_daemon_peer_connected == 0)
                * ignoring (peer_node) group_left (peer_node) max without (status) (compute_domain_daemon_peer_info)
              or ignoring (peer_node)
              compute_domain_daemon_peer_connected == 0
            ) * ignoring (index, peer_node, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member

        # A pod that has no address yet is no target, and only kube-state-metrics knows of it.
        - record: compute_domain_daemon:unstarted
          expr: |
            group by (namespace, pod, node, domain_uid) (
              up{job="compute-domain-daemon-unready"}
              or on (namespace, pod)
              label_replace(kube_pod_info{node!=""}, "domain_uid", "$1", "created_by_name", ".*-(.{8}-.{4}-.{4}-.{4}-.{12})")
                and on (namespace, pod) kube_pod_container_status_waiting_reason{container="compute-domain-daemon"} == 1
            )
            unless on (namespace, pod) max_over_time(up{job="compute-domain-daemon"}[6h]) == 1

        # The domain's name is known if one of its daemons has ever answered.
        - alert: ComputeDomainDaemonCannotStart
          expr: |
            compute_domain_daemon:unstarted * on (domain_uid) group_left (domain_namespace, domain)
              group by (domain_uid, domain_namespace, domain) (compute_domain_daemon:member{domain!=""})
            or on (namespace, pod) compute_domain_daemon:unstarted
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The daemon pod {{ $labels.pod }} cannot start on {{ $labels.node }}, so the workload there waits.
            runbook_url: docs/runbook.md#computedomaindaemoncannotstart
            runbook: docs/runbook.md#computedomaindaemoncannotstart

        # Without the reason as a label, since each change of it would start the five minutes again.
        - alert: ComputeDomainMemberNotReady
          expr: |
            (compute_domain_daemon_ready == 0)
              * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              {{ $labels.node }} has been NotReady for five minutes.
            runbook_url: docs/runbook.md#computedomainmembernotready
            runbook: docs/runbook.md#computedomainmembernotready

        # A pod that has never answered may run the Go daemon, which serves nothing.
        - alert: ComputeDomainDaemonDown
          expr: |
            (up{job="compute-domain-daemon", per_job!="true"} == 0 and max_over_time(up{job="compute-domain-daemon"}[6h]) == 1)
              * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The daemon on {{ $labels.node }} no longer answers scrapes.
            runbook_url: docs/runbook.md#computedomaindaemondown
            runbook: docs/runbook.md#computedomaindaemondown

        - alert: ComputeDomainSupervisorKeepsRestarting
          expr: |
            (increase(compute_domain_daemon_supervisor_restarts_total[15m]) >= 3)
              * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The supervisor on {{ $labels.node }} keeps restarting. IMEX runs on.
            runbook_url: docs/runbook.md#computedomainsupervisorkeepsrestarting
            runbook: docs/runbook.md#computedomainsupervisorkeepsrestarting

        - alert: ComputeDomainMemberDead
          expr: |
            count by (domain_namespace, domain, domain_uid, clique, peer_node) (compute_domain_daemon:dead_member{action="marked"})
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              In clique {{ $labels.clique }}, {{ or $labels.peer_node "a member" }} is dead, and a peer has marked it NotReady.
            runbook_url: docs/runbook.md#computedomainmemberdead
            runbook: docs/runbook.md#computedomainmemberdead

        - alert: ComputeDomainMemberRemoved
          expr: |
            count by (domain_namespace, domain, domain_uid, clique, node, peer_node) (compute_domain_daemon:dead_member{action="removed"})
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              {{ $labels.node }} has replaced {{ or $labels.peer_node "a member" }}, which is dead, in clique {{ $labels.clique }}.
            runbook_url: docs/runbook.md#computedomainmemberremoved
            runbook: docs/runbook.md#computedomainmemberremoved

        - alert: ComputeDomainCliqueDegraded
          expr: |
            max by (domain_namespace, domain, domain_uid, clique, peer_node) (
              (compute_domain_daemon_peer_info{status="NotReady"} or ignoring (index, peer_node) compute_domain_daemon_peers{status="NotReady"} > 0)
                * ignoring (status, index, peer_node, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
            )
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              In clique {{ $labels.clique }}, the entry of {{ or $labels.peer_node "a member" }} has been NotReady for 15 minutes.
            runbook_url: docs/runbook.md#computedomaincliquedegraded
            runbook: docs/runbook.md#computedomaincliquedegraded

        # One alert for each direction of each pair.
        - alert: ComputeDomainPeerUnconnected
          expr: |
            compute_domain_daemon:unconnected
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              IMEX on {{ $labels.node }} has no connection to {{ or $labels.peer_node "a member" }} (index {{ $labels.index }}).
            runbook_url: docs/runbook.md#computedomainpeerunconnected
            runbook: docs/runbook.md#computedomainpeerunconnected

        - alert: ComputeDomainForeignIMEX
          expr: |
            (compute_domain_daemon_foreign_imex == 1)
              * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              Another IMEX, probably the host's own, holds the command port on {{ $labels.node }}.
            runbook_url: docs/runbook.md#computedomainforeignimex
            runbook: docs/runbook.md#computedomainforeignimex

        # In a pod's own network namespace, this is how the host's IMEX shows.
        - alert: ComputeDomainIMEXKeepsExiting
          expr: |
            (increase(compute_domain_daemon_imex_restarts_total{reason="exited"}[10m]) >= 3)
              * ignoring (reason, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              IMEX keeps exiting on {{ $labels.node }}. If its log has NV_ERR_IN_USE, the host's own IMEX is in the way.
            runbook_url: docs/runbook.md#computedomainimexkeepsexiting
            runbook: docs/runbook.md#computedomainimexkeepsexiting

        # An IMEX that has never been ready has served no job.
        - alert: ComputeDomainIMEXRestarted
          expr: |
            (increase(compute_domain_daemon_imex_restarts_total[15m]) > 0 and ignoring (reason) compute_domain_daemon_time_to_ready_seconds)
              * ignoring (reason, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              IMEX was restarted on {{ $labels.node }} ({{ $labels.reason }}), so running jobs have lost its memory.
            runbook_url: docs/runbook.md#computedomainimexrestarted
            runbook: docs/runbook.md#computedomainimexrestarted

        # A quiet watch is renewed long before this. A daemon without a clique has no watch.
        - alert: ComputeDomainAPIUnreachable
          expr: |
            (
              time() - compute_domain_daemon_last_api_contact_timestamp_seconds > 300
                unless ignoring (reason) compute_domain_daemon_state{reason="NoClique"} == 1
            ) * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The daemon on {{ $labels.node }} has not heard from the API server for ten minutes.
            runbook_url: docs/runbook.md#computedomainapiunreachable
            runbook: docs/runbook.md#computedomainapiunreachable
