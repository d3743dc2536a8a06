{{- /* Makes no object. It refuses what the schema cannot see, and what would otherwise show only at the next job. */}}
{{- if not .Values.image }}
  {{- fail "image is not set: build the Dockerfile, push it, and add --set image=REPOSITORY:TAG" }}
{{- end }}

{{- if not (hasKey .Values "webhook") }}
  {{- fail "--reuse-values leaves out the defaults that this version of the chart adds: use --reset-then-reuse-values" }}
{{- end }}

{{- if not .Values.policy.enabled }}
  {{- $values := dict "settings" .Values.settings "resources" .Values.resources "priorityClassName" .Values.priorityClassName
    "mtls.secretName" .Values.mtls.secretName "canary.namespaces" .Values.canary.namespaces }}
  {{- range $name, $value := $values }}
    {{- if $value }}
      {{- fail (printf "%s is %s, which cannot reach a daemon with policy.enabled=false: leave it out, or set policy.enabled=true" $name (toJson $value)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "daemon.amount" }}
  {{- $units := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 }}
  {{- mulf (regexFind "^[0-9.]+" (toString .)) (get $units (regexFind "[A-Za-z]*$" (toString .))) }}
{{- end }}
{{- range $name, $limit := .Values.resources.limits }}
  {{- $request := dig "requests" $name 0 $.Values.resources }}
  {{- if gt (include "daemon.amount" $request | float64) (include "daemon.amount" $limit | float64) }}
    {{- fail (printf "resources.requests.%s is %v: make it no more than its limit, %v" $name $request $limit) }}
  {{- end }}
{{- end }}

{{- /* `lookup` finds nothing under `helm template`, and so under Argo CD. */}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
  {{- $stock := "compute-domain-daemon-service-account" }}
  {{- if not (lookup "v1" "ServiceAccount" .Release.Namespace $stock) }}
    {{- range (lookup "v1" "ServiceAccount" "" "").items }}
      {{- if eq .metadata.name $stock }}
        {{- fail (printf "the driver runs its daemons in the namespace %q, not in %q: add --namespace %s" .metadata.namespace $.Release.Namespace .metadata.namespace) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- with .Values.priorityClassName }}
    {{- if not (lookup "scheduling.k8s.io/v1" "PriorityClass" "" .) }}
      {{- fail (printf "priorityClassName is %q, which this cluster does not have: create it first" .) }}
    {{- end }}
  {{- end }}
  {{- with $secret := .Values.mtls.secretName }}
    {{- $data := (lookup "v1" "Secret" $.Release.Namespace $secret).data | default dict }}
    {{- range list "tls.crt" "tls.key" "ca.crt" }}
      {{- if not (get $data .) }}
        {{- fail (printf "mtls.secretName is %q, but %s has no such Secret with %s: create it first, with tls.crt, tls.key and ca.crt" $secret $.Release.Namespace .) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
