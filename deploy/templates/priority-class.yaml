# Helm keeps this class, because a DaemonSet that names a missing class gets no new pods.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "daemon.metadata" (dict "root" . "name" (include "daemon.name" .) "keep" true) }}
# The highest that a user may give. Some clouds allow system-node-critical only in kube-system.
value: 1000000000
# A daemon's pod is scheduled after its job's, and must not push that one out.
preemptionPolicy: Never
description: For the IMEX daemons of ComputeDomains. A job that loses its daemon fails.
