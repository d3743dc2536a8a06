{{- /*
One account for each place of the member list; the policy picks by the driver's gates. No value changes these objects,
so that no upgrade or rollback takes a right from a running daemon.
*/}}
{{- $namespace := quote .Release.Namespace }}
{{- range list "clique" "status" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: compute-domain-daemon-{{ . }}
  namespace: {{ $namespace }}
  {{- include "daemon.kept" $ | nindent 2 }}
{{- end }}

{{- /* Takes (list ROOT KIND NAME MODES RULE...). */}}
{{- define "daemon.grant" }}
{{- $root := first . }}
{{- $kind := index . 1 }}
{{- $name := index . 2 }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ quote $root.Release.Namespace }}
  {{- end }}
  {{- include "daemon.kept" $root | nindent 2 }}
{{- if $suffix }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects: {{- include "daemon.subjects" (prepend (index $ 3) $root) }}
{{- else }}
rules:
{{- range slice $ 4 }}
  - { {{ . }} }
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- include "daemon.grant" (list . "Role" "compute-domain-daemon-pods" (list "clique" "status")
  "apiGroups: [''], resources: [pods], verbs: [list, watch, patch]"
) }}
{{- include "daemon.grant" (list . "Role" "compute-domain-daemon-cliques" (list "clique")
  "apiGroups: [resource.nvidia.com], resources: [computedomaincliques], verbs: [list, watch, create, patch]"
) }}
{{- include "daemon.grant" (list . "ClusterRole" (include "daemon.name" .) (list "status")
  "apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [list, watch]"
  "apiGroups: [resource.nvidia.com], resources: [computedomains/status], verbs: [patch]"
) }}
{{- /* The daemon runs as root, which the driver's chart allows its own account in the same way. */}}
{{- if include "daemon.onOpenShift" . }}
{{- include "daemon.grant" (list . "Role" "compute-domain-daemon-anyuid" (list "clique" "status")
  "apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [anyuid], verbs: [use]"
) }}
{{- end }}
