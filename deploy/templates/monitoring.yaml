{{- if and .Values.monitoring.enabled (include "daemon.hasPrometheusOperator" .) }}
{{- $metadata := dict "namespace" .Release.Namespace "labels" .Values.monitoring.labels }}
{{- range $path, $_ := .Files.Glob "monitoring/*.yaml" }}
  {{- $runbook := print `"runbook_url":` (toJson $.Values.monitoring.runbookUrl | trimSuffix `"`) }}
  {{- range include "daemon.read" (list $ $path) | replace `"runbook_url":"docs/runbook.md` $runbook | fromJsonArray }}
    {{- include "daemon.print" (list $ . $metadata) }}
  {{- end }}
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
