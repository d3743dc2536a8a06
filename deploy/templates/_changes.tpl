{{/*
The one description of what the chart changes in a daemon DaemonSet. admission-policy.yaml turns it into CEL. The webhook
and the Job that updates existing domains read it from a ConfigMap (src/commands/admission/changes.ts).

An edit works `in` the DaemonSet's spec, the pod or the daemon's container. It either has fields to `set`, there or in an
`object` there, or it names a `list` from which it drops items by name, and to which it adds some.
*/}}
{{- define "daemon.changes" -}}
{{- $protect := include "daemon.protectsFromOomKiller" . -}}
canary: {{ include "daemon.canaryNamespaces" . }}

forEveryDaemon:
  # With OnDelete, a change of the template reaches new pods only, and so restarts no IMEX.
  - in: spec
    set: { updateStrategy: { type: OnDelete } }
  - in: container
    set:
      # The delay spares a healthy start the Event of a failed probe.
      startupProbe:
        exec: { command: [compute-domain-daemon, check] }
        initialDelaySeconds: 2
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 1200
      readinessProbe:
        exec: { command: {{ include "daemon.probe" "--published" }} }
        periodSeconds: 10
        timeoutSeconds: 10
        failureThreshold: 1
      livenessProbe:
        exec: { command: {{ include "daemon.probe" "--live" }} }
        periodSeconds: 60
        timeoutSeconds: 10
        failureThreshold: 20
      {{- if $protect }}
      # The kubelet gives a pod with small requests and no limits a score of 999, so the kernel would kill it before
      # the job. -997 is the score of a node-critical pod. The second pass finds what was forked during the first.
      lifecycle:
        postStart:
          exec:
            command: [sh, -c, 'for pass in 1 2; do for p in /proc/[0-9]*; do echo -997 >"$p/oom_score_adj"; done; done; true']
      {{- else }}
      lifecycle: {}
      {{- end }}
  - in: container
    object: securityContext
    set: { capabilities: { {{ if $protect }}add: [SYS_RESOURCE]{{ end }} } }

# Static daemons take these from their ComputeDomainDaemonSet.
forDomainDaemons:
  - in: container
    set: { image: {{ quote .Values.image }} }
  - in: container
    object: resources
    set: {{ include "daemon.resources" . }}
  - in: pod
    set: { priorityClassName: {{ .Values.priorityClassName | default (include "daemon.name" .) | quote }} }
  - in: pod
    list: imagePullSecrets
    drop: [{{ range .Values.imagePullSecrets }}{{ quote .name }}, {{ end }}]
    add: {{ toJson .Values.imagePullSecrets }}

# The members of a clique must agree on some of these, so a domain that has pods keeps the ones that it has.
settings:
  - in: container
    list: env
    # Also those that an earlier release may have set. The driver's own two stay unless they are given.
    drop: {{ list "DEAD_MEMBER_TIMEOUT" "HTTP_ENDPOINT" "IMEX_SET" "IMEX_UNRESPONSIVE_TIMEOUT" "LOGGING_FORMAT" "MESH_GATE" "PEER_NAMES" | concat (keys .Values.settings) | uniq | sortAlpha | toJson }}
    add: {{ include "daemon.env" . }}
  - in: pod
    list: volumes
    drop: [imex-tls]
    add: [{{ with .Values.mtls.secretName }}{ name: imex-tls, secret: { secretName: {{ quote . }}, defaultMode: 256 } }{{ end }}]
  - in: container
    list: volumeMounts
    drop: [imex-tls]
    add: [{{ if .Values.mtls.secretName }}{ name: imex-tls, mountPath: /etc/imex-tls, readOnly: true }{{ end }}]
{{- end -}}

{{/* Which requests the policy and the webhook act on. */}}
{{- define "daemon.matchConditions" -}}
- name: has-the-drivers-account
  expression: object.spec.template.spec.?serviceAccountName.orValue('') == 'compute-domain-daemon-service-account'
- name: has-the-daemons-container
  expression: object.spec.template.spec.containers.exists(c, c.name == 'compute-domain-daemon')
{{- end -}}

{{/*
Static daemons get their image from their own spec.image, and are ours if it is from our repository. The driver writes
their template anew whenever that spec changes, so we join those updates, and cause none.
*/}}
{{- define "daemon.staticConditions" -}}
{{ include "daemon.matchConditions" . }}
- name: runs-our-image
  expression: >-
    object.spec.template.spec.containers.exists(c, c.name == 'compute-domain-daemon' &&
      string(c.image).find('^([^@]*/)?[^:@/]+') == {{ regexFind "^([^@]*/)?[^:@/]+" .Values.image | toJson }})
- name: writes-the-template
  expression: request.operation == 'CREATE' || object.spec.template != oldObject.spec.template
{{- end -}}

{{/* Takes (list ROOT KIND), where KIND is domain or static. Gives the fields that select those DaemonSets. */}}
{{- define "daemon.selectors" -}}
namespaceSelector:
  matchLabels:
    kubernetes.io/metadata.name: {{ quote (first .).Release.Namespace }}
objectSelector:
  matchExpressions:
    - { key: resource.nvidia.com/computeDomain{{ if eq (last .) "static" }}DaemonSet{{ end }}, operator: Exists }
{{- end -}}

{{- define "daemon.rule" -}}
{ apiGroups: [apps], apiVersions: [v1], resources: [daemonsets], operations: [CREATE{{ if eq . "static" }}, UPDATE{{ end }}] }
{{- end -}}

{{/* `helm test` makes its domain in the release's namespace, so every canary includes that. */}}
{{- define "daemon.canaryNamespaces" -}}
  {{- with .Values.canary.namespaces }}{{ append . $.Release.Namespace | uniq | toJson }}{{ else }}[]{{ end -}}
{{- end -}}

{{/* An image before 0.3.0 refuses the flag with exit code 2. Without the second try, liveness would end its IMEX. */}}
{{- define "daemon.probe" -}}
[sh, -c, 'compute-domain-daemon check {{ . }} || { [ $? = 2 ] && compute-domain-daemon check; }']
{{- end -}}

{{/* OpenShift's `anyuid` and the `baseline` level of Pod Security would refuse the capability, and so the pod. */}}
{{- define "daemon.protectsFromOomKiller" -}}
  {{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" -}}
  {{- if and .Values.protectFromOomKiller (eq $level "privileged") (not (include "daemon.onOpenShift" .)) -}}yes{{- end -}}
{{- end -}}

{{/*
The container's requests and limits, in JSON. The kubelet evicts pods that exceed their requests before all others, so the
default covers the supervisor's 200 MiB. Another priority class gets no default, since it might preempt the job for it.
*/}}
{{- define "daemon.resources" -}}
  {{- $resources := dict "requests" dict "limits" dict -}}
  {{- range $kind, $amounts := .Values.resources -}}
    {{- range $name, $amount := $amounts }}{{ $_ := set (get $resources $kind) $name (toString $amount) }}{{ end -}}
  {{- end -}}
  {{- range $name, $amount := dict "cpu" "50m" "memory" "256Mi" -}}
    {{- /* Kubernetes takes a limit that has no request for the request too. */ -}}
    {{- $default := get $resources.limits $name | default (empty $.Values.priorityClassName | ternary $amount "") -}}
    {{- if and $default (not (hasKey $resources.requests $name)) }}{{ $_ := set $resources.requests $name $default }}{{ end -}}
  {{- end -}}
  {{- toJson $resources -}}
{{- end -}}

{{/* The pairs of IMEX_SET, in JSON. It refuses what the daemon would refuse, with a better message than the schema could give. */}}
{{- define "daemon.imexSet" -}}
  {{- $pairs := dict -}}
  {{- range $pair := regexFindAll "\\w+ *=[^,]*" . -1 -}}
    {{- $key := regexFind "^\\w+" $pair -}}
    {{- $value := regexSplit "=" $pair 2 | last | trim -}}
    {{- $fix := "" -}}
    {{- if hasKey $pairs $key -}}
      {{- $fix = "give %s once" -}}
    {{- else if has $key (list "DAEMONIZE" "IMEX_CMD_ENABLED" "IMEX_CMD_BIND_INTERFACE_IP" "IMEX_NODE_CONFIG_FILE") -}}
      {{- $fix = "leave out %s, which the supervisor sets" -}}
    {{- else if has $key (list "SERVER_PORT" "IMEX_CMD_PORT") -}}
      {{- if or (not (regexMatch "^[1-9][0-9]{0,4}$" $value)) (gt (atoi $value) 65535) -}}
        {{- $fix = "give %s a port from 1 to 65535" -}}
      {{- end -}}
    {{- end -}}
    {{- if contains "-----BEGIN" $ -}}
      {{- fail "settings.IMEX_SET holds a key or certificate, not shown here: use mtls.secretName" -}}
    {{- end -}}
    {{- with $fix -}}{{- fail (printf "settings.IMEX_SET is %q: %s" $ (printf . $key)) -}}{{- end -}}
    {{- $_ := set $pairs $key $value -}}
  {{- end -}}
  {{- toJson $pairs -}}
{{- end -}}

{{/* The settings as a container's env, in JSON. */}}
{{- define "daemon.env" -}}
  {{- $settings := deepCopy .Values.settings -}}
  {{- $imex := include "daemon.imexSet" (get $settings "IMEX_SET") | fromJson -}}
  {{- if .Values.mtls.secretName -}}
    {{- $pairs := list -}}
    {{- range $key, $value := include "daemon.mtls" . | fromYaml -}}
      {{- if not (hasKey $imex $key) -}}{{- $pairs = append $pairs (printf "%s=%v" $key $value) -}}{{- end -}}
    {{- end -}}
    {{- $_ := set $settings "IMEX_SET" (append $pairs (get $settings "IMEX_SET") | compact | join ",") -}}
  {{- end -}}
  {{- $env := list -}}
  {{- range $name, $value := $settings -}}
    {{- /* The kubelet expands $(NAME), and reads $$ as $. */ -}}
    {{- $env = append $env (dict "name" $name "value" (toString $value | replace "$" "$$")) -}}
  {{- end -}}
  {{- toJson $env -}}
{{- end -}}

{{- define "daemon.mtls" -}}
IMEX_ENABLE_AUTH_ENCRYPTION: 1
IMEX_AUTH_ENCRYPTION_MODE: SSL_TLS
IMEX_AUTH_SOURCE: FILE
IMEX_SECURITY_TARGET_OVERRIDE: {{ .Values.mtls.serverName | quote }}
{{- range list "SERVER" "CLIENT" }}
IMEX_{{ . }}_KEY: /etc/imex-tls/tls.key
IMEX_{{ . }}_CERT: /etc/imex-tls/tls.crt
IMEX_{{ . }}_CERT_AUTH: /etc/imex-tls/ca.crt
{{- end }}
{{- end -}}
