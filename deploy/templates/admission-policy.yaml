{{- if .Values.policy.enabled }}
  {{- $name := include "daemon.name" . }}
  {{- $objects := include "daemon.policy" . | fromJsonArray }}
  {{- range rest $objects }}{{ $_ := set .spec "policyName" $name }}{{ end }}
  {{- include "daemon.print" (list . (first $objects) (dict "name" $name)) }}
  {{- include "daemon.print" (list . (last $objects) (dict "name" (print $name ".static"))) }}
  {{- if not .Values.canary.namespaces }}
    {{- include "daemon.print" (list . (index $objects 1) (dict "name" $name)) }}
  {{- end }}
{{- end }}
