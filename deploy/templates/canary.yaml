{{- with .Values.canary.namespaces }}
{{- $name := print (include "daemon.name" $) ".canary" }}
{{- $objects := include "daemon.policy" $ | fromJsonArray }}
{{- $policy := first $objects }}
{{- $kind := dict "apiVersion" "resource.nvidia.com/v1beta1" "kind" "ComputeDomain" }}

{{- /*
A DaemonSet is in the driver's namespace, and knows its domain by UID alone. So each domain of a listed namespace is a
parameter, and the policy acts for the one with that UID. The selector is the policy's own, because a policy whose
kind of parameter is unknown refuses all that it selects.
*/}}
{{- $_ := set $policy.spec "paramKind" $kind }}
{{- $_ := set $policy.spec.matchConstraints "objectSelector" (index $objects 1).spec.matchResources.objectSelector }}
{{- $_ := set (first $policy.spec.matchConstraints.resourceRules) "operations" (list "CREATE") }}
{{- $same := "object.metadata.labels['resource.nvidia.com/computeDomain'] == params.metadata.uid" }}
{{- $_ := set $policy.spec "matchConditions" (append $policy.spec.matchConditions (dict "name" "is-of-this-domain" "expression" $same)) }}
{{- include "daemon.print" (list $ $policy (dict "name" $name)) }}
{{- range . }}
---
apiVersion: {{ $policy.apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}.{{ . }}
  labels: {{- include "daemon.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  paramRef: { namespace: {{ quote . }}, selector: {}, parameterNotFoundAction: Allow }
{{- end }}

{{- /*
Parameters come from a cache in the API server. While it lacks a new domain, that domain would get the Go daemon for
good. But the controller adds its finalizer before it makes the DaemonSet, and tries again if that fails. So one policy
marks that update once the cache has the domain, and another refuses it without the mark.
*/}}
{{- $gate := print $name "-gate" }}
---
apiVersion: {{ $policy.apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $gate }}
  labels: {{- include "daemon.labels" $ | nindent 4 }}
spec:
  paramKind: {{ toJson $kind }}
  {{- include "daemon.finalizerUpdates" . | nindent 2 }}
    - name: is-this-domain
      expression: object.metadata.uid == params.metadata.uid
  failurePolicy: Ignore
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/compute-domain-daemon~1canary', value: params.metadata.uid}]
---
apiVersion: {{ $policy.apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $gate }}
  labels: {{- include "daemon.labels" $ | nindent 4 }}
spec:
  policyName: {{ $gate }}
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $gate }}
  labels: {{- include "daemon.labels" $ | nindent 4 }}
spec:
  {{- include "daemon.finalizerUpdates" . | nindent 2 }}
  failurePolicy: Fail
  validations:
    - expression: object.metadata.?annotations[?'compute-domain-daemon/canary'].orValue('') == object.metadata.uid
      message: the API server's cache does not have this domain yet, so its daemons would miss the canary; try again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $gate }}
  labels: {{- include "daemon.labels" $ | nindent 4 }}
spec:
  policyName: {{ $gate }}
  validationActions: [Deny]
{{- end }}

{{- define "daemon.finalizerUpdates" -}}
matchConstraints:
  resourceRules:
    - { apiGroups: [resource.nvidia.com], apiVersions: [v1beta1], resources: [computedomains], operations: [UPDATE] }
  namespaceSelector:
    matchExpressions:
      - { key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }} }
matchConditions:
  - name: adds-the-drivers-finalizer
    expression: >-
      [oldObject, object].map(o, 'resource.nvidia.com/computeDomain' in o.metadata.?finalizers.orValue([])) ==
      [false, true]
{{- end }}
