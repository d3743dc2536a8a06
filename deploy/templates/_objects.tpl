{{/* For objects outside the release's namespace. A driver with several namespaces has one release in each. */}}
{{- define "daemon.name" -}}
compute-domain-daemon-{{ .Release.Namespace }}
{{- end -}}

{{/* Takes (list ROOT PATH), and gives the documents of that plain file as JSON, for fromJsonArray. */}}
{{- define "daemon.read" -}}
  {{- $documents := list -}}
  {{- range regexSplit "(?m)^---\\s*$" ((first .).Files.Get (last .)) -1 -}}
    {{- with fromYaml . -}}
      {{- with .Error -}}{{- fail (printf "%s is not YAML: %s" (last $) .) -}}{{- end -}}
      {{- $documents = append $documents . -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $documents -}}
{{- end -}}

{{- define "daemon.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* Takes (list ROOT OBJECT METADATA), and prints the object with that metadata and the chart's labels. */}}
{{- define "daemon.print" -}}
  {{- $object := deepCopy (index . 1) -}}
  {{- $labels := dict "labels" (include "daemon.labels" (first .) | fromYaml) -}}
  {{- $_ := mergeOverwrite $object.metadata $labels (deepCopy (last .)) }}
---
{{ toYaml $object }}
{{ end -}}

{{/* Metadata for what running daemons need: neither an upgrade, a rollback nor an uninstall deletes it. */}}
{{- define "daemon.kept" -}}
labels: {{- include "daemon.labels" . | nindent 2 }}
annotations:
  helm.sh/resource-policy: keep
{{- end -}}

{{/* Takes (list ROOT MODE...), and gives the accounts of those modes as a binding's subjects. */}}
{{- define "daemon.subjects" -}}
{{- range rest . }}
- kind: ServiceAccount
  name: compute-domain-daemon-{{ . }}
  namespace: {{ (first $).Release.Namespace | quote }}
{{- end }}
{{- end -}}

{{- define "daemon.onOpenShift" -}}
  {{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" -}}yes{{- end -}}
{{- end -}}

{{- define "daemon.hasPrometheusOperator" -}}
  {{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" -}}yes{{- end -}}
{{- end -}}
