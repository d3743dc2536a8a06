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
          expr: |
            max without (index) (last_over_time(compute_domain_daemon_member_info[6h]))

        # What a daemon has done about a dead member in the last 15 minutes. The count has risen, or its series is
        # younger than the daemon's others, or the daemon itself is so young that it may have counted before its first
        # scrape.
        - record: compute_domain_daemon:dead_member
          expr: |
            (
              increase(compute_domain_daemon_dead_members_by_node_total[15m]) > 0
              or count_over_time(compute_domain_daemon_dead_members_by_node_total[15m])
                < ignoring (action, peer_node) group_left () count_over_time(compute_domain_daemon_ready[15m])
                and compute_domain_daemon_dead_members_by_node_total
              or compute_domain_daemon_dead_members_by_node_total
                and ignoring (action, peer_node) time() - process_start_time_seconds{job="compute-domain-daemon"} < 900
            ) * ignoring (action, peer_node, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member

        # The nodes whose entry is NotReady, as their peers see it.
        - record: compute_domain_daemon:not_ready_entry
          expr: |
            group by (domain_namespace, domain, domain_uid, clique, peer_node) (
              compute_domain_daemon_peer_info{status="NotReady"}
                * ignoring (status, index, peer_node, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
            )

        # The nodes whose own daemon says NotReady. They have alerts of their own, so their peers raise none.
        - record: compute_domain_daemon:not_ready
          expr: |
            group by (domain_uid, clique, peer_node) (label_replace(compute_domain_daemon_ready == 0, "peer_node", "$1", "node", "(.*)"))

        # A member is dead for 15 minutes after a peer has marked it, and then for as long as that mark stands.
        - record: compute_domain_daemon:dead
          expr: |
            group by (domain_namespace, domain, domain_uid, clique, peer_node) (compute_domain_daemon:dead_member{action="marked"})
            or (
              compute_domain_daemon:not_ready_entry
                and on (domain_uid, clique, peer_node) compute_domain_daemon_dead_members_by_node_total{action="marked"}
                unless on (domain_uid, clique, peer_node) compute_domain_daemon:not_ready
            )

        # Broken connections between nodes that are both Ready, as one end reports them.
        - record: compute_domain_daemon:unconnected
          expr: |
            group by (domain_namespace, domain, domain_uid, clique, node, peer_node) (
              (
                (compute_domain_daemon_peer_connected == 0 unless ignoring (index) compute_domain_daemon_ready == 0)
                  * ignoring (peer_node, status) group_left (peer_node) compute_domain_daemon_peer_info{status!="NotReady"}
              ) * ignoring (index, peer_node, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
            )
            unless on (domain_uid, clique, peer_node) compute_domain_daemon:not_ready

        # The same links in both directions, since a node that is cut off may not be scraped.
        - record: compute_domain_daemon:broken_link
          expr: |
            compute_domain_daemon:unconnected
            or group without (other) (
              label_replace(
                label_replace(label_replace(compute_domain_daemon:unconnected, "other", "$1", "node", "(.*)"), "node", "$1", "peer_node", "(.*)"),
                "peer_node", "$1", "other", "(.*)"
              )
            )

        # How many peers each node has lost.
        - record: compute_domain_daemon:lost_peers
          expr: |
            count without (peer_node) (compute_domain_daemon:broken_link)

        # For each broken link, how many peers its other end has lost.
        - record: compute_domain_daemon:lost_by_peer
          expr: |
            compute_domain_daemon:broken_link * on (domain_uid, clique, peer_node) group_left ()
              label_replace(compute_domain_daemon:lost_peers, "peer_node", "$1", "node", "(.*)")

        # A culprit has lost more peers than one of those has, and no fewer than any of them.
        - record: compute_domain_daemon:culprit
          expr: |
            compute_domain_daemon:lost_peers > min without (peer_node) (compute_domain_daemon:lost_by_peer)
              and compute_domain_daemon:lost_peers >= max without (peer_node) (compute_domain_daemon:lost_by_peer)

        # The broken links of which neither end is a culprit.
        - record: compute_domain_daemon:unexplained_link
          expr: |
            compute_domain_daemon:broken_link
              unless on (domain_uid, clique, node) compute_domain_daemon:culprit
              unless on (domain_uid, clique, peer_node) label_replace(compute_domain_daemon:culprit, "peer_node", "$1", "node", "(.*)")

        # The nodes that are dead or cut off. One alert says so, and the lesser ones about them keep quiet.
        - record: compute_domain_daemon:blamed
          expr: |
            group by (domain_uid, clique, node) (
              compute_domain_daemon:culprit or label_replace(compute_domain_daemon:dead, "node", "$1", "peer_node", "(.*)")
            )

        # A tray that drops packets hangs the query on all its peers, and an unproved release has its own alert.
        - record: compute_domain_daemon:query_fails
          expr: |
            (
              compute_domain_daemon_connections_unknown == 1 and compute_domain_daemon_ready == 1
                unless compute_domain_daemon_released_unproved == 1
                unless on (domain_uid, clique) compute_domain_daemon:blamed
            ) * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member

        - record: compute_domain_daemon:unproved
          expr: |
            (compute_domain_daemon_released_unproved == 1)
              * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member

        - record: compute_domain_daemon:keeps_exiting
          expr: |
            increase(compute_domain_daemon_imex_restarts_total{reason="exited"}[10m]) >= 3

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
            description: >-
              Run `kubectl describe` on that pod, which shows a failed image pull or claim. Then read its log.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainDaemonCannotStart'

        # The driver's Go daemon serves no metrics, so its pod is Ready and has never answered a scrape.
        - alert: ComputeDomainRunsAnotherDaemon
          expr: |
            count by (domain_uid) (
              up{job="compute-domain-daemon", pod!=""} == 0
                unless on (namespace, pod) max_over_time(up{job="compute-domain-daemon"}[6h]) == 1
                unless on (namespace, pod) up{job="compute-domain-daemon-unready"}
            )
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: >-
              The domain with UID {{ $labels.domain_uid }} runs another daemon, or Prometheus cannot reach its pods.
            description: >-
              `kubectl computedomain status -A` shows what each domain runs. Make the domain again when its job has
              ended. If it does run this daemon, let Prometheus through the NetworkPolicy.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainRunsAnotherDaemon'

        # The reason is no label, since each change of it would start the five minutes again.
        - alert: ComputeDomainMemberNotReady
          expr: |
            (
              compute_domain_daemon_ready == 0
                unless ignoring (culprit) compute_domain_daemon_held == 1
                unless compute_domain_daemon_foreign_imex == 1
                unless ignoring (reason) compute_domain_daemon:keeps_exiting
            ) * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              {{ $labels.node }} has been NotReady for five minutes.
            description: >-
              Run `kubectl computedomain status -A --problems`, or `compute-domain-daemon status` on a host. It gives
              the reason and its remedy.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainMemberNotReady'

        # One alert for each culprit, however many nodes it holds.
        - alert: ComputeDomainJobHeld
          expr: |
            count by (domain_namespace, domain, domain_uid, clique, culprit) (
              (compute_domain_daemon_held == 1)
                * ignoring (culprit, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
            )
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The job cannot start on {{ $value }} of its nodes, because
              {{ with $labels.culprit }}{{ . }} is cut off{{ else }}a link is broken in clique {{ $labels.clique }}{{ end }}.
            description: >-
              The ComputeDomain's Events name both ends of the link. Mend the network or IMEX there, and the job
              starts by itself. Or move the job to other nodes.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainJobHeld'

        - alert: ComputeDomainReleasedUnproved
          expr: |
            count by (domain_namespace, domain, domain_uid, clique) (compute_domain_daemon:unproved)
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The job was started with no proof that IMEX is connected on:
              {{- range printf "count by (node) (compute_domain_daemon:unproved{domain_uid=%q, clique=%q})" $labels.domain_uid $labels.clique
              | query | sortByLabel "node" }} {{ .Labels.node }}{{ end }}
            description: >-
              The Event ReleasedUnproved on the ComputeDomain says why. If the job hangs, run `nvidia-imex-ctl -N` in
              the daemon's pod on those nodes.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainReleasedUnproved'

        - alert: ComputeDomainConnectionsUnknown
          expr: |
            count by (domain_namespace, domain, domain_uid, clique) (compute_domain_daemon:query_fails)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              nvidia-imex-ctl -N hangs or fails on:
              {{- range printf "count by (node) (compute_domain_daemon:query_fails{domain_uid=%q, clique=%q})" $labels.domain_uid $labels.clique
              | query | sortByLabel "node" }} {{ .Labels.node }}{{ end }}
            description: >-
              `wait --connected` cannot pass there, and a broken link would go unseen. Run `nvidia-imex-ctl -N` on
              such a node, and look for a peer that drops packets on IMEX's ports.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainConnectionsUnknown'

        # A pod that has never answered may run the Go daemon, which serves nothing.
        - alert: ComputeDomainDaemonDown
          expr: |
            (
              up{job="compute-domain-daemon", per_job!="true"} == 0 and max_over_time(up{job="compute-domain-daemon"}[6h]) == 1
                unless on (domain_uid, clique, node) compute_domain_daemon:blamed
            ) * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The daemon on {{ $labels.node }} no longer answers scrapes.
            description: >-
              Check that the node is up, and read the daemon's log. IMEX may still run.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainDaemonDown'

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
            description: >-
              The log's SupervisorRestarted lines say how each one ended. Please report it, with the archive of
              `dump`.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainSupervisorKeepsRestarting'

        - alert: ComputeDomainMemberDead
          expr: |
            compute_domain_daemon:dead
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              In clique {{ $labels.clique }}, {{ $labels.peer_node }} is dead, and a peer has marked it NotReady.
            description: >-
              Check that node's power and network, and restart the job that ran on it.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainMemberDead'

        - alert: ComputeDomainMemberRemoved
          expr: |
            count by (domain_namespace, domain, domain_uid, clique, node, peer_node) (compute_domain_daemon:dead_member{action="removed"})
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              {{ $labels.node }} has replaced {{ $labels.peer_node }}, which is dead, in clique {{ $labels.clique }}.
            description: >-
              The domain is whole again. Check the dead node before it gets another job.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainMemberRemoved'

        # This is for a member whose own daemon raises no alert, such as the Go daemon.
        - alert: ComputeDomainCliqueDegraded
          expr: |
            compute_domain_daemon:not_ready_entry
              unless on (domain_uid, clique, peer_node) (compute_domain_daemon:not_ready or compute_domain_daemon:dead)
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              In clique {{ $labels.clique }}, the entry of {{ $labels.peer_node }} has been NotReady for 15 minutes.
            description: >-
              Read the log of the daemon's pod on that node.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainCliqueDegraded'

        # One alert for each culprit, and one for all of a clique's broken links that have none.
        - alert: ComputeDomainPeerUnconnected
          expr: |
            max without (node) (label_replace(compute_domain_daemon:culprit, "culprit", "$1", "node", "(.*)"))
            or count by (domain_namespace, domain, domain_uid, clique) (compute_domain_daemon:unexplained_link)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              {{ with $labels.culprit }}IMEX on {{ . }} has no connection to {{ $value }} peers.
              {{- else }}IMEX has broken links among:
              {{- range printf "count by (node) (compute_domain_daemon:unexplained_link{domain_uid=%q, clique=%q})" $labels.domain_uid $labels.clique
              | query | sortByLabel "node" }} {{ .Labels.node }}{{ end }}{{ end }}
            description: >-
              Run `kubectl computedomain status -A --problems`, or `compute-domain-daemon status` on a host. It gives
              IMEX's word for each link. Check that IMEX's peer port is open both ways, and that the driver versions
              and certificates match.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainPeerUnconnected'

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
            description: >-
              Stop that IMEX. On a Kubernetes node, run `systemctl mask --now nvidia-imex`.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainForeignIMEX'

        # In a pod's own network namespace, this is how the host's IMEX shows.
        - alert: ComputeDomainIMEXKeepsExiting
          expr: |
            compute_domain_daemon:keeps_exiting
              * ignoring (reason, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          labels:
            severity: critical
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              IMEX keeps exiting on {{ $labels.node }}. If its log has NV_ERR_IN_USE, the host's own IMEX is in the way.
            description: >-
              The Event IMEXExited and the daemon's log quote IMEX's last error.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainIMEXKeepsExiting'

        # An IMEX that has never been ready has served no job.
        - alert: ComputeDomainIMEXRestarted
          expr: |
            (
              increase(compute_domain_daemon_imex_restarts_total[15m]) > 0
                and ignoring (reason) compute_domain_daemon_time_to_ready_seconds
                unless compute_domain_daemon:keeps_exiting
            ) * ignoring (reason, domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              IMEX was restarted on {{ $labels.node }} ({{ $labels.reason }}), so running jobs have lost its memory.
            description: >-
              Restart the jobs on that node. The daemon's log says why IMEX ended.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainIMEXRestarted'

        # A quiet watch is renewed long before this. A daemon without a clique has no watch.
        - alert: ComputeDomainAPIUnreachable
          expr: |
            (
              time() - compute_domain_daemon_last_api_contact_timestamp_seconds > 300
                unless ignoring (reason) compute_domain_daemon_state{reason="NoClique"} == 1
                unless on (domain_uid, clique, node) compute_domain_daemon:blamed
            ) * ignoring (domain_namespace, domain) group_left (domain_namespace, domain) compute_domain_daemon:member
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: >-
              {{ with $labels.domain }}{{ $labels.domain_namespace }}/{{ . }}: {{ end -}}
              The daemon on {{ $labels.node }} has not heard from the API server for ten minutes.
            description: >-
              IMEX runs on, but learns of no new peer. Check the path from that pod to the API server.
            runbook_url: '{{ $externalURL }}/alerts?search=ComputeDomainAPIUnreachable'
