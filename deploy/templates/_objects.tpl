{{/* For objects outside the release's namespace. A driver with several namespaces has one release in each. */}}
{{- define "daemon.name" -}}
compute-domain-daemon-{{ .Release.Namespace }}
{{- end -}}

{{- define "daemon.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/*
An object's metadata. Takes a dict of `root`, `name`, and optionally `namespace` and `keep`. Running daemons need the
objects that have `keep`, so no upgrade, rollback or uninstall deletes those.
*/}}
{{- define "daemon.metadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "daemon.labels" .root | nindent 4 }}
  {{- if .keep }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
{{- end -}}

{{/*
A role and its binding. Takes what "daemon.metadata" takes; with no `namespace`, the role is a ClusterRole. `rules` is a
list of [GROUP RESOURCE VERBS] or [GROUP RESOURCE VERBS NAME]. The subjects are `accounts`, which are the last words of
service accounts in the release's namespace, and `groups`.
*/}}
{{- define "daemon.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "daemon.metadata" . }}
rules:
{{- range .rules }}
  - apiGroups: [{{ index . 0 | quote }}]
    resources: [{{ index . 1 }}]
    verbs: {{ index . 2 | splitList " " | toJson }}
    {{- if eq (len .) 4 }}
    resourceNames: [{{ last . }}]
    {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "daemon.metadata" . }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }} }
subjects:
{{- range .accounts }}
  - { kind: ServiceAccount, name: compute-domain-daemon-{{ . }}, namespace: {{ quote $.root.Release.Namespace }} }
{{- end }}
{{- range .groups }}
  - { kind: Group, apiGroup: rbac.authorization.k8s.io, name: {{ quote . }} }
{{- end }}
{{- end }}

{{/* A service account in the release's namespace. Takes a dict of `root`, `account`, and optionally `keep`. */}}
{{- define "daemon.account" }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "daemon.metadata" (dict "root" .root "name" (print "compute-domain-daemon-" .account) "namespace" .root.Release.Namespace "keep" .keep) }}
{{- end }}

{{/*
A ValidatingAdmissionPolicy that narrows what some accounts may write, where a role cannot. Takes what "daemon.metadata"
takes, `accounts` as for "daemon.grant", the `rule` that names the resource, the `validations` as YAML, and optionally
an `action` other than Deny.
*/}}
{{- define "daemon.confine" }}
{{- $users := list }}
{{- range .accounts }}
  {{- $users = append $users (printf "system:serviceaccount:%s:compute-domain-daemon-%s" $.root.Release.Namespace .) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "daemon.metadata" . }}
spec:
  matchConstraints:
    resourceRules:
      - { apiVersions: [v1], {{ .rule }} }
  matchConditions:
    - name: is-confined
      expression: request.userInfo.username in {{ toJson $users }}
  failurePolicy: Fail
  validations: {{- .validations | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "daemon.metadata" . }}
spec:
  policyName: {{ .name }}
  validationActions: [{{ .action | default "Deny" }}]
{{- end }}

{{/* The next two make a pod of the chart pass the `restricted` level of Pod Security. */}}
{{- define "daemon.restrictedPod" -}}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  {{- /* OpenShift picks the user, and refuses one outside the namespace's range. */}}
  {{- if not (include "daemon.onOpenShift" .) }}
  runAsUser: 65534
  {{- end }}
  seccompProfile: { type: RuntimeDefault }
{{- end -}}

{{- define "daemon.restrictedContainer" -}}
image: {{ quote .Values.image }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end -}}

{{/* For the pods that need no GPU node. */}}
{{- define "daemon.placement" -}}
nodeSelector: {{ .Values.nodeSelector | default dict | toJson }}
tolerations: {{ .Values.tolerations | default list | toJson }}
priorityClassName: {{ include "daemon.name" . }}
{{- end -}}

{{- define "daemon.gpuNodes" -}}
  {{- .Values.prePull.nodeSelector | default (dict "nvidia.com/gpu.present" "true") | toJson -}}
{{- end -}}

{{- define "daemon.onOpenShift" -}}
  {{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" -}}yes{{- end -}}
{{- end -}}

{{- define "daemon.hasPrometheusOperator" -}}
  {{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" -}}yes{{- end -}}
{{- end -}}

{{/* The API version of MutatingAdmissionPolicy, or nothing where the webhook does its work. */}}
{{- define "daemon.policyApi" -}}
  {{- $api := "" -}}
  {{- /* Not v1alpha1, which has no `variables`. */ -}}
  {{- range list "v1beta1" "v1" -}}
    {{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) -}}
      {{- $api = . -}}
    {{- end -}}
  {{- end -}}
  {{- /* `helm template` knows no kinds at all, so there the version of Kubernetes decides. */ -}}
  {{- if not (or $api (.Capabilities.APIVersions.Has "apps/v1/DaemonSet")) -}}
    {{- $api = semverCompare ">=1.36.0-0" .Capabilities.KubeVersion.Version | ternary "v1" "" -}}
  {{- end -}}
  {{- if and $api (not (.Values.webhook).always) -}}admissionregistration.k8s.io/{{ $api }}{{- end -}}
{{- end -}}
