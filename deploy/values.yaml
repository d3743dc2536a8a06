# Install into the namespace in which the driver runs its daemon pods. docs/deploy.md explains each value.
# What is said of the daemon's pod reaches new domains only: running ones keep what they have.

# Required: REPOSITORY:TAG or REPOSITORY@DIGEST.
image: ''
# Secrets in this namespace, such as [{name: registry}].
imagePullSecrets: []

# Variables of docs/settings.md, such as {DEAD_MEMBER_TIMEOUT: 90s, IMEX_SET: LOG_LEVEL=3}.
settings: {}
# Of the daemon's container, IMEX included. A memory limit that is reached ends IMEX.
resources: {}
priorityClassName: ''

mtls:
  # A Secret in this namespace with tls.crt, tls.key and ca.crt. Naming one turns on mTLS between the IMEXes.
  secretName: ''
  # The DNS name in the certificate, which all nodes share.
  serverName: nvidia-imex

policy:
  # False for a cluster without MutatingAdmissionPolicy, where the post-renderer sets the image.
  enabled: true
  # False only records, and does not refuse, a daemon's patch of a pod that is beyond its job.
  confinePodPatches: true

canary:
  # If any are listed, only the domains of these namespaces get the image.
  namespaces: []

prePull:
  enabled: true
  # Empty for the GPU Operator's label, nvidia.com/gpu.present=true.
  nodeSelector: {}

# Whether a daemon may emit Events on its pod, and report its device in its ResourceClaim.
events: true
claimStatus: true

monitoring:
  # A PodMonitor, alerts and a dashboard. Left out where the Prometheus Operator is absent.
  enabled: true
  # Those by which your Prometheus selects them, such as {release: kube-prometheus-stack}.
  labels: {}
  # Where your people can read docs/runbook.md. Each alert's runbook_url is this and an anchor.
  runbookUrl: docs/runbook.md

networkPolicy:
  enabled: false
  # Who besides the daemons may connect to port 8080.
  httpFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

readers:
  # The service accounts of these namespaces may run `wait` and `status` on their domains.
  namespaces: []
