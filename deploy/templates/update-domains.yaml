{{- if .Values.policy.enabled }}
{{- $changes := include "daemon.changes" . | fromYaml }}
{{- with $changes.Error }}{{ fail . }}{{ end }}
{{- $pod := include "daemon.updatePod" . }}
apiVersion: v1
kind: ConfigMap
{{ include "daemon.metadata" (dict "root" . "name" "compute-domain-daemon-changes" "namespace" .Release.Namespace) }}
data:
  changes.json: {{ toPrettyJson $changes | toJson }}
---
# Admission sees only new DaemonSets, and this Job changes the existing ones. It is no hook, so that Helm does not wait
# for a pod. A Job cannot be changed, so each release has one with a new name.
apiVersion: batch/v1
kind: Job
{{- $id := list .Release.Revision $changes $pod | toJson | sha256sum | trunc 8 }}
{{ include "daemon.metadata" (dict "root" . "name" (print "compute-domain-daemon-update-" $id) "namespace" .Release.Namespace) }}
spec:
  template:
    metadata:
      labels:
        app.kubernetes.io/name: compute-domain-daemon-update
    spec: {{- $pod | nindent 6 }}

{{- $accounts := list "update" }}
{{- include "daemon.account" (dict "root" . "account" "update") }}
{{- include "daemon.grant" (dict "root" . "name" "compute-domain-daemon-update" "namespace" .Release.Namespace "accounts" $accounts "rules" (list
  (list "" "configmaps" "get" "compute-domain-daemon-changes")
  (list "apps" "daemonsets" "get list patch")
)) }}
{{- include "daemon.grant" (dict "root" . "name" (print (include "daemon.name" .) ".update") "accounts" $accounts "rules" (list
  (list "resource.nvidia.com" "computedomains" "list")
)) }}
{{- end }}

{{- define "daemon.updatePod" -}}
serviceAccountName: compute-domain-daemon-update
restartPolicy: OnFailure
{{ include "daemon.placement" . }}
{{ include "daemon.restrictedPod" . | trim }}
containers:
  - name: update
    {{- include "daemon.restrictedContainer" . | nindent 4 }}
    # The pause lets every API server load the new policy, so that no DaemonSet is missed by both.
    command: [sh, -c, sleep 5 && exec compute-domain-daemon update-domains]
    resources:
      requests: { cpu: 10m, memory: 96Mi }
{{- end }}
