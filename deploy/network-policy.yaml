# An example, for the driver's namespace: only daemons and Prometheus may connect to a daemon.
# The kubelet's probes come from the pod's own node, which no NetworkPolicy keeps out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: compute-domain-daemon
spec:
  podSelector:
    matchExpressions:
      - key: resource.nvidia.com/computeDomain
        operator: Exists
  policyTypes: [Ingress]
  ingress:
    # A selector cannot say "of the same domain", so this admits the daemons of every domain.
    - from:
        - podSelector:
            matchExpressions:
              - key: resource.nvidia.com/computeDomain
                operator: Exists
      ports:
        # IMEX's peer port, SERVER_PORT.
        - { protocol: TCP, port: 50000 }
        # IMEX's command port, IMEX_CMD_PORT: `nvidia-imex-ctl -N` may ask every peer on it.
        - { protocol: TCP, port: 50005 }
        # HTTP_ENDPOINT. A daemon tells an unwell member from a dead one by an answer here or on the peer port.
        - { protocol: TCP, port: 8080 }
    - from:
        # Put the namespace of your Prometheus here.
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - { protocol: TCP, port: 8080 }
---
# The same for static daemons, which have another label.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: compute-domain-daemon-static
spec:
  podSelector:
    matchExpressions:
      - key: resource.nvidia.com/computeDomainDaemonSet
        operator: Exists
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: resource.nvidia.com/computeDomainDaemonSet
                operator: Exists
      ports:
        - { protocol: TCP, port: 50000 }
        - { protocol: TCP, port: 50005 }
        - { protocol: TCP, port: 8080 }
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - { protocol: TCP, port: 8080 }
