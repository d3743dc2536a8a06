{{- with .Values.readers.namespaces }}
  {{- $objects := include "daemon.read" (list $ "reader-role.yaml") | fromJsonArray }}
  {{- $name := print (include "daemon.name" $) ".reader" }}
  {{- $tenantBinding := index $objects 1 }}
  {{- $_ := set $tenantBinding.roleRef "name" $name }}
  {{- $everybody := list }}
  {{- range $namespace := . }}
    {{- $group := set (first $tenantBinding.subjects | deepCopy) "name" (print "system:serviceaccounts:" $namespace) }}
    {{- $everybody = append $everybody $group }}
    {{- $_ := set $tenantBinding "subjects" (list $group) }}
    {{- range slice $objects 0 2 }}
      {{- include "daemon.print" (list $ . (dict "name" $name "namespace" $namespace)) }}
    {{- end }}
  {{- end }}
  {{- $_ := set (last $objects) "subjects" $everybody }}
  {{- range slice $objects 2 }}
    {{- include "daemon.print" (list $ . (dict "namespace" $.Release.Namespace)) }}
  {{- end }}
{{- end }}
