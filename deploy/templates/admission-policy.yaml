{{- $api := include "daemon.policyApi" . }}
{{- if and .Values.policy.enabled $api }}
{{- $name := include "daemon.name" . }}
{{- range $kind, $policy := dict "domain" $name "static" (print $name ".static") }}
{{- /* canary.yaml has the policy for some namespaces. */}}
{{- if or (eq $kind "static") (not $.Values.canary.namespaces) }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
{{ include "daemon.metadata" (dict "root" $ "name" $policy) }}
spec: {{- include "daemon.policySpec" (list $ $kind) | nindent 2 }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
{{ include "daemon.metadata" (dict "root" $ "name" $policy) }}
spec:
  policyName: {{ $policy }}
{{- end }}
{{- end }}
{{- end }}
