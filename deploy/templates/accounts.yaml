{{- /*
The daemons' accounts: one for each place of the member list, chosen by the driver's gates. No value changes the objects
that have `keep`, so that no upgrade or rollback takes a right from a running daemon.
*/}}
{{- $namespace := .Release.Namespace }}
{{- $name := include "daemon.name" . }}
{{- $both := list "clique" "status" }}
{{- range $both }}
  {{- include "daemon.account" (dict "root" $ "account" . "keep" true) }}
{{- end }}

{{- include "daemon.grant" (dict "root" . "name" "compute-domain-daemon-pods" "namespace" $namespace "keep" true "accounts" $both "rules" (list
  (list "" "pods" "get list watch patch")
)) }}
{{- include "daemon.grant" (dict "root" . "name" "compute-domain-daemon-cliques" "namespace" $namespace "keep" true "accounts" (list "clique") "rules" (list
  (list "resource.nvidia.com" "computedomaincliques" "get list watch create patch")
)) }}
{{- /* A daemon reads its ComputeDomain for the annotation that switches the mesh gate off. */}}
{{- include "daemon.grant" (dict "root" . "name" (print $name ".domains") "keep" true "accounts" $both "rules" (list
  (list "resource.nvidia.com" "computedomains" "get")
)) }}
{{- include "daemon.grant" (dict "root" . "name" $name "keep" true "accounts" (list "status") "rules" (list
  (list "resource.nvidia.com" "computedomains" "list watch")
  (list "resource.nvidia.com" "computedomains/status" "patch")
)) }}
{{- /* The daemon runs as root, which the driver's chart allows its own account in the same way. */}}
{{- if include "daemon.onOpenShift" . }}
{{- include "daemon.grant" (dict "root" . "name" "compute-domain-daemon-anyuid" "namespace" $namespace "keep" true "accounts" $both "rules" (list
  (list "security.openshift.io" "securitycontextconstraints" "use" "anyuid")
)) }}
{{- end }}

{{- /* Without this, a daemon could change the image of the driver's privileged kubelet plugin, in the same namespace. */}}
{{- include "daemon.confine" (dict "root" . "name" (print $name ".pod-patches") "keep" true "accounts" $both
  "rule" "apiGroups: [''], resources: [pods], operations: [UPDATE]"
  "validations" (include "daemon.podPatches" .)
  "action" (.Values.policy.confinePodPatches | ternary "Deny" "Audit")
) }}

{{- define "daemon.podPatches" -}}
- expression: >-
    oldObject.metadata.?labels.orValue({}).exists(key,
      key in ['resource.nvidia.com/computeDomain', 'resource.nvidia.com/computeDomainDaemonSet'])
  reason: Forbidden
  message: a daemon may patch daemon pods only
- expression: >-
    object.spec == oldObject.spec &&
    object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
    object.metadata.?finalizers == oldObject.metadata.?finalizers &&
    [object, oldObject].all(pod, pod.metadata.?labels.orValue({}).all(key,
      key == 'resource.nvidia.com/computeDomain.cliqueID' ||
      object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]))
  reason: Forbidden
  message: >-
    a daemon may change only a pod's annotations and its clique label; if a webhook changes more with each update,
    set the chart's policy.confinePodPatches=false
{{- end }}
