{{- $api := include "daemon.policyApi" . }}
{{- with and .Values.policy.enabled $api (include "daemon.canaryNamespaces" . | fromJsonArray) }}
{{- $name := print (include "daemon.name" $) ".canary" }}
{{- $kind := dict "apiVersion" "resource.nvidia.com/v1beta1" "kind" "ComputeDomain" }}

{{- /*
A DaemonSet is in the driver's namespace, and knows its domain by UID alone. So each domain of a listed namespace is a
parameter, and the policy acts for the one with that UID. The webhook needs none of this: it asks the API server.
*/}}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
{{ include "daemon.metadata" (dict "root" $ "name" $name) }}
spec:
  paramKind: {{ toJson $kind }}
  {{- include "daemon.policySpec" (list $ "domain") | nindent 2 }}
    - name: is-of-this-domain
      expression: object.metadata.labels['resource.nvidia.com/computeDomain'] == params.metadata.uid
{{- range . }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
{{ include "daemon.metadata" (dict "root" $ "name" (print $name "." .)) }}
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
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
{{ include "daemon.metadata" (dict "root" $ "name" $gate) }}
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
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
{{ include "daemon.metadata" (dict "root" $ "name" $gate) }}
spec:
  policyName: {{ $gate }}
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "daemon.metadata" (dict "root" $ "name" $gate) }}
spec:
  {{- include "daemon.finalizerUpdates" . | nindent 2 }}
  failurePolicy: Fail
  validations:
    - expression: object.metadata.?annotations[?'compute-domain-daemon/canary'].orValue('') == object.metadata.uid
      message: the API server's cache does not have this domain yet, so its daemons would miss the canary; try again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "daemon.metadata" (dict "root" $ "name" $gate) }}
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
