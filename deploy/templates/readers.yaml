# Whoever may view a namespace may read its ComputeDomains. `status` and a plain `wait` need no more than that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "daemon.name" . }}.view
  labels:
    {{- include "daemon.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - { apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [get, list, watch] }

{{- /* `wait --connected` also reads the daemons. This is for every service account of the listed namespaces. */}}
{{- with .Values.readers.namespaces }}
  {{- $groups := list }}
  {{- range . }}
    {{- $group := print "system:serviceaccounts:" . }}
    {{- $groups = append $groups $group }}
    {{- include "daemon.grant" (dict "root" $ "name" (print (include "daemon.name" $) ".reader") "namespace" . "groups" (list $group) "rules" (list
      (list "resource.nvidia.com" "computedomains" "list watch")
      (list "" "pods, events" "list watch")
      (list "resource.k8s.io" "resourceclaims" "list watch")
      (list "batch" "jobs" "list watch")
      (list "apps" "statefulsets, replicasets" "list watch")
      (list "kubeflow.org" "mpijobs, pytorchjobs" "list watch")
    )) }}
  {{- end }}
  {{- /* The entries are in the cliques, and each daemon's connections in an annotation of its pod. */}}
  {{- include "daemon.grant" (dict "root" $ "name" "compute-domain-member-reader" "namespace" $.Release.Namespace "groups" $groups "rules" (list
    (list "resource.nvidia.com" "computedomaincliques" "list watch")
    (list "" "pods" "list watch")
    (list "apps" "daemonsets" "list watch")
  )) }}
{{- end }}
