{{/* The API version in which the cluster serves MutatingAdmissionPolicy, or nothing. The alpha lacks `variables`. */}}
{{- define "daemon.policyApi" -}}
  {{- $api := "" -}}
  {{- range list "v1beta1" "v1" -}}
    {{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) -}}
      {{- $api = . -}}
    {{- end -}}
  {{- end -}}
  {{- /* `helm template` knows no kinds at all, so there the version of Kubernetes decides. */ -}}
  {{- if not (or $api (.Capabilities.APIVersions.Has "apps/v1/DaemonSet")) -}}
    {{- $api = semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "v1beta1" -}}
  {{- end -}}
  {{- with $api -}}admissionregistration.k8s.io/{{ . }}{{- end -}}
{{- end -}}

{{/* The pairs of IMEX_SET, in JSON. It refuses what the daemon would, and a pattern cannot explain. */}}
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

{{/* The settings as a container's env, in JSON, which CEL reads too. */}}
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

{{/* The driver's gates say where the member list is, and so which account a daemon needs. The last mention counts. */}}
{{- define "daemon.account" -}}
!variables.isStatic && variables.env.exists(e, e.name == 'FEATURE_GATES' &&
  (',' + e.?value.orValue('')).lowerAscii().replace(' ', '').findAll(',computedomaincliques=.').map(g, g.charAt(22))
    .join().matches('[0f]$')
) ? 'compute-domain-daemon-status' : 'compute-domain-daemon-clique'
{{- end -}}

{{/* What the chart adds to the patches of admission-policy.yaml. */}}
{{- define "daemon.patches" -}}
[JSONPatch{op: 'add', path: '/spec/template/spec/serviceAccountName', value: variables.account}]
{{- with .Values.mtls.secretName }} +
[
  JSONPatch{op: 'add', path: '/spec/template/spec/volumes', value: object.spec.template.spec.?volumes.orValue([]) +
    [{'name': dyn('imex-tls'), 'secret': dyn({'secretName': dyn({{ toJson . }}), 'defaultMode': dyn(256)})}]},
  JSONPatch{op: 'add', path: variables.path + '/volumeMounts', value: variables.container.?volumeMounts.orValue([]) +
    [{'name': dyn('imex-tls'), 'mountPath': dyn('/etc/imex-tls'), 'readOnly': dyn(true)}]}
]
{{- end }}
{{- /* Static daemons have these in their own spec. */}} +
(variables.isStatic ? [] : [
  {{- range $kind, $amounts := .Values.resources }}
  {{- $texts := dict }}
  {{- range $name, $amount := $amounts }}{{ $_ := set $texts $name (toString $amount) }}{{ end }}
  JSONPatch{op: 'add', path: variables.path + '/resources/{{ $kind }}', value: {{ toJson $texts }}},
  {{- end }}
  {{- with .Values.priorityClassName }}
  JSONPatch{op: 'add', path: '/spec/template/spec/priorityClassName', value: {{ toJson . }}},
  {{- end }}
  {{- $secrets := toJson .Values.imagePullSecrets }}
  JSONPatch{op: 'add', path: '/spec/template/spec/imagePullSecrets', value: {{ $secrets }} +
    object.spec.template.spec.?imagePullSecrets.orValue([]).filter(s, !(s in {{ $secrets }}))}
])
{{- end -}}

{{/* The policy of admission-policy.yaml with the chart's values, and its two bindings, in JSON. */}}
{{- define "daemon.policy" -}}
  {{- $objects := include "daemon.read" (list . "admission-policy.yaml") | fromJsonArray -}}
  {{- range $objects -}}{{- $_ := set . "apiVersion" (include "daemon.policyApi" $) -}}{{- end -}}
  {{- $spec := (first $objects).spec -}}
  {{- $own := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace) -}}
  {{- $_ := set $spec.matchConstraints "namespaceSelector" $own -}}
  {{- $given := dict "image" (toJson .Values.image) "settings" (include "daemon.env" .) -}}
  {{- range $spec.variables -}}{{- $_ := set . "expression" (get $given .name | default .expression) -}}{{- end -}}
  {{- $_ := set $spec "variables" (append $spec.variables (dict "name" "account" "expression" (include "daemon.account" .))) -}}
  {{- $patch := (first $spec.mutations).jsonPatch -}}
  {{- $_ := set $patch "expression" (printf "%s +\n%s" $patch.expression (include "daemon.patches" .)) -}}
  {{- toJson $objects -}}
{{- end -}}
