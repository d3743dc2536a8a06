{{- if .Values.prePull.enabled }}
  {{- $daemonSet := include "daemon.read" (list . "pre-pull.yaml") | fromJsonArray | first }}
  {{- $pod := $daemonSet.spec.template.spec }}
  {{- $_ := set (first $pod.containers) "image" .Values.image }}
  {{- with .Values.imagePullSecrets }}{{ $_ := set $pod "imagePullSecrets" . }}{{ end }}
  {{- with .Values.prePull.nodeSelector }}{{ $_ := set $pod "nodeSelector" . }}{{ end }}
  {{- /* OpenShift picks the user, and refuses one outside the namespace's range. */}}
  {{- if include "daemon.onOpenShift" . }}{{ $_ := unset $pod.securityContext "runAsUser" }}{{ end }}
  {{- include "daemon.print" (list . $daemonSet (dict "namespace" .Release.Namespace)) }}
{{- end }}
