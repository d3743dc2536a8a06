{{- if or .Values.events .Values.claimStatus }}
  {{- $objects := include "daemon.read" (list . "optional-role/role.yaml") | fromJsonArray }}
  {{- $rules := list }}
  {{- range (first $objects).rules }}
    {{- if has "events" .resources | ternary $.Values.events $.Values.claimStatus }}{{ $rules = append $rules . }}{{ end }}
  {{- end }}
  {{- $_ := set (first $objects) "rules" $rules }}

  {{- /* Not the file's name: daemons that run under the stock account may still need that one. */}}
  {{- $name := "compute-domain-daemon-optional" }}
  {{- $binding := last $objects }}
  {{- $_ := set $binding.roleRef "name" $name }}
  {{- $stock := .Values.policy.enabled | ternary list $binding.subjects }}
  {{- $_ := set $binding "subjects" (include "daemon.subjects" (list . "clique" "status") | fromYamlArray | concat $stock) }}
  {{- range $objects }}
    {{- include "daemon.print" (list $ . (dict "name" $name "namespace" $.Release.Namespace)) }}
  {{- end }}
{{- end }}
