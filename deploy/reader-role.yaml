# What `wait` and `status` need, for the pods of the namespace team-a. The chart makes these for `readers.namespaces`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compute-domain-reader
  namespace: team-a
rules:
  - apiGroups: [resource.nvidia.com]
    resources: [computedomains]
    verbs: [list, watch]
  # To find a pod's domain, and the nodes that its job is on.
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compute-domain-reader
  namespace: team-a
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compute-domain-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts:team-a
---
# The entries are in the cliques, and each daemon's connections in an annotation of its pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: compute-domain-member-reader
  namespace: dra-driver-nvidia-gpu
rules:
  - apiGroups: [resource.nvidia.com]
    resources: [computedomaincliques]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: compute-domain-member-reader
  namespace: dra-driver-nvidia-gpu
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: compute-domain-member-reader
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts:team-a
