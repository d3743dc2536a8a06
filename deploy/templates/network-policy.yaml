{{- if .Values.networkPolicy.enabled }}
  {{- range $policy := include "daemon.read" (list . "network-policy.yaml") | fromJsonArray }}
    {{- /* Any port between daemons: IMEX's settings can move its ports, and older domains keep theirs. */}}
    {{- $ingress := list (omit (first $policy.spec.ingress) "ports") }}
    {{- /* A rule with an empty `from` would admit everybody. */}}
    {{- with $.Values.networkPolicy.httpFrom }}
      {{- $ingress = append $ingress (set (last $policy.spec.ingress) "from" .) }}
    {{- end }}
    {{- $_ := set $policy.spec "ingress" $ingress }}
    {{- include "daemon.print" (list $ $policy (dict "namespace" $.Release.Namespace)) }}
  {{- end }}
{{- end }}
