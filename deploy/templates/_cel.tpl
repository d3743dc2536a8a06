{{/* Any value as a CEL literal. CEL wants the members of a list or a map to have one type, so each is `dyn`. */}}
{{- define "daemon.cel" -}}
  {{- $members := list -}}
  {{- if kindIs "map" . -}}
    {{- range $key, $value := . }}{{ $members = append $members (printf "%q: dyn(%s)" $key (include "daemon.cel" $value)) }}{{ end -}}
    {{- printf "{%s}" (join ", " $members) -}}
  {{- else if kindIs "slice" . -}}
    {{- range . }}{{ $members = append $members (printf "dyn(%s)" (include "daemon.cel" .)) }}{{ end -}}
    {{- printf "[%s]" (join ", " $members) -}}
  {{- else -}}
    {{- toJson . -}}
  {{- end -}}
{{- end -}}

{{/* A list of the edits of _changes.tpl as the members of a CEL list of JSON patches. */}}
{{- define "daemon.patches" -}}
  {{- $paths := dict "spec" "'/spec'" "pod" "'/spec/template/spec'" "container" "variables.containerPath" -}}
  {{- $objects := dict "spec" "object.spec" "pod" "object.spec.template.spec" "container" "variables.container" -}}
  {{- range . -}}
    {{- $add := printf "JSONPatch{op: 'add', path: %s + '/%%s', value: %%s}," (get $paths .in) -}}
    {{- $current := get $objects .in -}}
    {{- if .list }}
{{ printf $add .list (printf "%s.?%s.orValue([]).filter(item, !(item.name in %s)) + %s" $current .list (include "daemon.cel" .drop) (include "daemon.cel" .add)) }}
    {{- end }}
    {{- $prefix := "" }}
    {{- with .object }}
      {{- $prefix = print . "/" }}
{{ printf $add . (printf "%s.?%s.orValue({})" $current .) }}
    {{- end }}
    {{- range $field, $value := .set }}
{{ printf $add (print $prefix $field) (include "daemon.cel" $value) }}
    {{- end }}
  {{- end }}
{{- end -}}

{{/*
The driver's gates say where the member list is, and so which account a daemon needs. The last mention of a gate counts,
and the chart's FEATURE_GATES can only turn cliques off.
*/}}
{{- define "daemon.usesStatus" -}}
{{- if .Values.settings.FEATURE_GATES -}}
true
{{- else -}}
variables.container.?env.orValue([]).exists(e, e.name == 'FEATURE_GATES' &&
  (',' + e.?value.orValue('')).lowerAscii().replace(' ', '').findAll(',computedomaincliques=.').map(g, g.charAt(22))
    .join().matches('[0f]$'))
{{- end -}}
{{- end -}}

{{/* Takes (list ROOT KIND), where KIND is domain or static. Gives a policy's spec, with its matchConditions last. */}}
{{- define "daemon.policySpec" -}}
{{- $root := first . -}}
{{- $isStatic := eq (last .) "static" -}}
{{- $changes := include "daemon.changes" $root | fromYaml -}}
{{- $edits := concat $changes.forEveryDaemon $changes.settings ($isStatic | ternary list $changes.forDomainDaemons) -}}
matchConstraints:
  resourceRules: [{{ include "daemon.rule" (last .) }}]
  {{- include "daemon.selectors" . | nindent 2 }}
# A mistake refuses the DaemonSet, where Ignore would start the Go daemon without a word.
failurePolicy: Fail
reinvocationPolicy: Never
variables:
  - name: position
    expression: object.spec.template.spec.containers.map(c, c.name).indexOf('compute-domain-daemon')
  - name: container
    expression: object.spec.template.spec.containers[variables.position]
  - name: containerPath
    expression: "'/spec/template/spec/containers/' + string(variables.position)"
  - name: usesStatus
    expression: {{ $isStatic | ternary "false" (include "daemon.usesStatus" $root) | toJson }}
mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        [
          {{- include "daemon.patches" $edits | trim | nindent 10 }}
          JSONPatch{op: 'add', path: '/spec/template/spec/serviceAccountName',
            value: variables.usesStatus ? 'compute-domain-daemon-status' : 'compute-domain-daemon-clique'}
        ]
matchConditions: {{- include ($isStatic | ternary "daemon.staticConditions" "daemon.matchConditions") $root | nindent 2 }}
{{- end -}}
