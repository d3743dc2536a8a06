{{- /* What a daemon needs only in order to report. It works without these rights, so an uninstall removes them. */}}
{{- $name := include "daemon.name" . }}
{{- $both := list "clique" "status" }}

{{- $rules := list }}
{{- if .Values.events }}
  {{- $rules = append $rules (list "" "events" "create patch") }}
{{- end }}
{{- if .Values.claimStatus }}
  {{- /* Kubernetes 1.36 and later ask for the third rule, which says whose devices a writer may report. */}}
  {{- $rules = concat $rules (list
    (list "resource.k8s.io" "resourceclaims" "list watch")
    (list "resource.k8s.io" "resourceclaims/status" "patch")
    (list "resource.k8s.io" "resourceclaims/driver" "associated-node:patch associated-node:update" "compute-domain.nvidia.com")
  ) }}
{{- end }}
{{- with $rules }}
  {{- /* Where the chart changes no DaemonSet, daemons have the driver's account. */}}
  {{- $accounts := $.Values.policy.enabled | ternary $both (append $both "service-account") }}
  {{- include "daemon.grant" (dict "root" $ "name" "compute-domain-daemon-optional" "namespace" $.Release.Namespace "accounts" $accounts "rules" .) }}
{{- end }}

{{- if .Values.events }}
  {{- include "daemon.grant" (dict "root" . "name" (print $name ".events") "accounts" $both "rules" (list (list "" "events" "create patch"))) }}
  {{- include "daemon.confine" (dict "root" . "name" (print $name ".events") "accounts" $both
    "rule" "apiGroups: [''], resources: [events], operations: [CREATE, UPDATE]"
    "validations" (include "daemon.ownEvents" .)
  ) }}
{{- end }}

{{- if .Values.nodeHistory }}
  {{- /* No `get`, which no policy could confine to one Node. An empty patch returns the Node. */}}
  {{- include "daemon.grant" (dict "root" . "name" (print $name ".own-node") "accounts" $both "rules" (list (list "" "nodes" "patch"))) }}
  {{- include "daemon.confine" (dict "root" . "name" (print $name ".own-node") "accounts" $both
    "rule" "apiGroups: [''], resources: [nodes], operations: [UPDATE]"
    "validations" (include "daemon.ownNode" .)
  ) }}
{{- end }}

{{- define "daemon.ownEvents" -}}
- expression: >-
    [object, oldObject].all(event, event == null || event.?source.?component.orValue('') == 'compute-domain-daemon')
  reason: Forbidden
  message: a daemon may write only the Events of daemons
- expression: request.namespace == {{ toJson .Release.Namespace }} || object.involvedObject.?kind.orValue('') == 'ComputeDomain'
  reason: Forbidden
  message: outside the driver's namespace, a daemon may write Events only about a ComputeDomain
{{- end }}

{{- /* The API server puts the pod's node into each token that the kubelet gives to a pod. */}}
{{- define "daemon.ownNode" -}}
- expression: >-
    object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  reason: Forbidden
  message: a daemon may patch only the Node that it runs on
- expression: >-
    object.?spec == oldObject.?spec &&
    object.metadata.?labels == oldObject.metadata.?labels &&
    object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
    object.metadata.?finalizers == oldObject.metadata.?finalizers &&
    [object, oldObject].all(node, node.metadata.?annotations.orValue({}).all(key,
      key == 'compute-domain-daemon/faults' ||
      object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
  reason: Forbidden
  message: a daemon may change only the annotation compute-domain-daemon/faults of its Node
{{- /* All of a Node's annotations share 256 KiB. */}}
- expression: >-
    [object.metadata.?annotations[?'compute-domain-daemon/faults'].orValue('')].all(faults,
      faults.size() <= 16384 || faults == oldObject.metadata.?annotations[?'compute-domain-daemon/faults'].orValue(''))
  reason: Forbidden
  message: the annotation compute-domain-daemon/faults may have at most 16384 characters
{{- end }}
