{{- if and .Values.monitoring.enabled (include "daemon.hasPrometheusOperator" .) }}
{{- $labels := include "daemon.labels" . | fromYaml | merge (deepCopy .Values.monitoring.labels) }}
{{- $runbook := include "daemon.runbookUrl" . }}
{{- range $path := list "monitoring/pod-monitor.yaml" "monitoring/rules.yaml" }}
  {{- $object := $.Files.Get $path | fromYaml }}
  {{- with $object.Error }}{{ fail (printf "%s is not YAML: %s" $path .) }}{{ end }}
  {{- $_ := mergeOverwrite $object.metadata (dict "namespace" $.Release.Namespace "labels" $labels) }}
  {{- /* The rules link to a page by its path in the repository, which no browser could open. */}}
  {{- range $object.spec.groups }}
    {{- range .rules }}
      {{- if (.annotations).runbook_url }}
        {{- if $runbook }}
          {{- $_ := set .annotations "runbook_url" (print $runbook (regexFind "#.*" .annotations.runbook_url)) }}
        {{- else }}
          {{- $_ := unset .annotations "runbook_url" }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: compute-domain-daemon-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "daemon.labels" . | nindent 4 }}
    grafana_dashboard: '1'
data:
  compute-domain-daemon.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}

{{- define "daemon.runbookUrl" }}
  {{- regexFind "^https?://.+" .Values.monitoring.runbookUrl }}
{{- end }}
