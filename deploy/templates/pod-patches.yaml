{{- /*
A Role cannot narrow `patch` to some pods or some fields. Without this, a daemon could change the image of the driver's
privileged kubelet plugin, which is in the same namespace.
*/}}
{{- $name := print (include "daemon.name" .) ".pod-patches" }}
{{- $account := printf "system:serviceaccount:%s:compute-domain-daemon" .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  {{- include "daemon.kept" . | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - { apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [UPDATE] }
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
  matchConditions:
    - name: is-a-daemon
      expression: request.userInfo.username in ['{{ $account }}-clique', '{{ $account }}-status']
  failurePolicy: Fail
  variables:
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: >-
        'resource.nvidia.com/computeDomain' in variables.before ||
        'resource.nvidia.com/computeDomainDaemonSet' in variables.before
      reason: Forbidden
      message: a daemon may patch daemon pods only
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [variables.before, variables.after].all(labels, labels.all(key,
          key == 'resource.nvidia.com/computeDomain.cliqueID' || variables.before[?key] == variables.after[?key]))
      reason: Forbidden
      message: >-
        a daemon may change only a pod's annotations and its clique label; if a webhook changes more with each update,
        set the chart's policy.confinePodPatches=false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  {{- include "daemon.kept" . | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ .Values.policy.confinePodPatches | ternary "Deny" "Audit" }}]
