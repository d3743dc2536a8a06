{{- if and .Values.monitoring.enabled (include "daemon.hasPrometheusOperator" .) }}
{{- $labels := include "daemon.labels" . | fromYaml | merge (deepCopy .Values.monitoring.labels) }}
{{- $runbook := regexFind "^https?://.+" .Values.monitoring.runbookUrl }}
{{- range $path := list "monitoring/pod-monitor.yaml" "monitoring/rules.yaml" }}
  {{- $object := $.Files.Get $path | fromYaml }}
  {{- with $object.Error }}{{ fail (printf "%s is not YAML: %s" $path .) }}{{ end }}
  {{- $_ := mergeOverwrite $object.metadata (dict "namespace" $.Release.Namespace "labels" $labels) }}
  {{- /* By default an alert links to its own page in Prometheus, which shows its steps. */}}
  {{- range $object.spec.groups }}
    {{- range .rules }}
      {{- if and .alert $runbook }}
        {{- $_ := set .annotations "runbook_url" (print $runbook "#" (lower .alert)) }}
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
