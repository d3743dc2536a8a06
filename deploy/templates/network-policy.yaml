{{- /* The kubelet's probes are commands, so they need no rule. Without this policy all is open, so Helm need not keep it. */}}
{{- if .Values.networkPolicy.enabled }}
{{- range $name, $label := dict "compute-domain-daemon" "computeDomain" "compute-domain-daemon-static" "computeDomainDaemonSet" }}
{{- $daemons := printf "{ matchExpressions: [{ key: resource.nvidia.com/%s, operator: Exists }] }" $label }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "daemon.metadata" (dict "root" $ "name" $name "namespace" $.Release.Namespace) }}
spec:
  podSelector: {{ $daemons }}
  policyTypes: [Ingress]
  ingress:
    # Any port, since IMEX's settings can move its ports. A selector cannot say "of the same domain".
    - from: [{ podSelector: {{ $daemons }} }]
    {{- /* A rule with an empty `from` would admit everybody. */}}
    {{- with $.Values.networkPolicy.httpFrom }}
    - from: {{ toJson . }}
      ports: [{ protocol: TCP, port: 8080 }]
    {{- end }}
{{- end }}
{{- end }}
