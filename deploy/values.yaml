# Install into the namespace in which the driver runs its daemon pods. docs/kubernetes.md explains each value.
# No value reaches a daemon pod that is already running.

# Required: REPOSITORY:TAG or REPOSITORY@DIGEST.
image: ''
# Secrets in this namespace, such as [{name: registry}].
imagePullSecrets: []

# Variables of docs/reference.md, such as {DEAD_MEMBER_TIMEOUT: 90s, IMEX_SET: LOG_LEVEL=3}.
settings: {}
# Of the daemon's container, IMEX included. With the chart's priority class, the requests default to 50m and 256Mi.
# A memory limit that is reached ends IMEX.
resources: {}
# Empty for the chart's own class, which has the highest priority that a user may give and preempts nothing.
priorityClassName: ''
# Keeps the daemon's requests free on every GPU node, so that the daemon fits beside a job that fills the node.
reserveRoom: true
# Makes the daemon and IMEX the kernel's last choice when the node runs out of memory. It adds CAP_SYS_RESOURCE.
protectFromOomKiller: true

mtls:
  # A Secret in this namespace with tls.crt, tls.key and ca.crt. Naming one turns on mTLS between the IMEXes.
  secretName: ''
  # The DNS name in the certificate, which all nodes share.
  serverName: nvidia-imex

policy:
  # False leaves the driver's DaemonSets alone: there is then no admission policy and no webhook.
  enabled: true
  # False only records, and does not refuse, a daemon's patch of a pod that is beyond its job.
  confinePodPatches: true

# The webhook runs where the cluster serves no MutatingAdmissionPolicy.
webhook:
  # True uses it on any cluster.
  always: false

# Where the chart's own pods may run: the webhook, the Job that updates existing domains, and the test.
nodeSelector: {}
tolerations:
  - { key: nvidia.com/gpu, operator: Exists }

canary:
  # If any are listed, only the domains of these namespaces, and of the release's, get the image.
  namespaces: []

prePull:
  enabled: true
  # Which nodes are GPU nodes. Empty for the GPU Operator's label, nvidia.com/gpu.present=true.
  nodeSelector: {}

# `helm test` makes a domain, and waits until its nodes are connected.
test:
  # A label selector, such as rack=r12. Empty for two idle GPU nodes.
  selector: ''
  timeout: 4m

# Whether a daemon may emit Events, record faults on its own Node, and report its device in its ResourceClaim.
events: true
nodeHistory: true
claimStatus: true

monitoring:
  # A PodMonitor, alerts and a dashboard. Left out where the Prometheus Operator is absent.
  enabled: true
  # Those by which your Prometheus selects them, such as {release: kube-prometheus-stack}.
  labels: {}
  # The http or https address of your copy of docs/troubleshooting.md. Without one, an alert links to its steps in Prometheus.
  runbookUrl: ''

networkPolicy:
  enabled: true
  # Who besides the daemons may connect to port 8080.
  httpFrom:
    - namespaceSelector:
        matchExpressions:
          - key: kubernetes.io/metadata.name
            operator: In
            values: [monitoring, prometheus, openshift-user-workload-monitoring]

readers:
  # The service accounts of these namespaces may read the daemons of all domains, for `wait --connected` and `status`.
  namespaces: []
