{{- $own := dict "root" . "name" "compute-domain-daemon-test" "namespace" .Release.Namespace }}
{{- $test := .Values.test | default dict }}
{{- $gpuNodes := list }}
{{- range $key, $value := include "daemon.gpuNodes" . | fromJson }}
  {{- $gpuNodes = append $gpuNodes (print $key "=" $value) }}
{{- end }}
apiVersion: v1
kind: Pod
{{ include "daemon.metadata" $own }}
  annotations:
    helm.sh/hook: test
spec:
  serviceAccountName: {{ $own.name }}
  restartPolicy: Never
  {{- include "daemon.placement" . | nindent 2 }}
  {{- include "daemon.restrictedPod" . | trim | nindent 2 }}
  containers:
    - name: burn-in
      {{- include "daemon.restrictedContainer" . | nindent 6 }}
      command:
        - compute-domain-daemon
        - burn-in
        - --image={{ .Values.image }}
        - --driver-namespace={{ .Release.Namespace }}
        - --timeout={{ $test.timeout }}
        - {{ print "--selector=" ($test.selector | default (join "," $gpuNodes)) | quote }}
        {{- if not $test.selector }}
        - --sample=2
        {{- end }}
        {{- range .Values.imagePullSecrets }}
        - --pull-secret={{ .name }}
        {{- end }}
      resources:
        requests: { cpu: 10m, memory: 128Mi }

{{- $accounts := list "test" }}
{{- include "daemon.account" (dict "root" . "account" "test") }}
{{- include "daemon.grant" (merge (dict "accounts" $accounts "rules" (list
  (list "resource.nvidia.com" "computedomains" "list create delete")
  (list "resource.nvidia.com" "computedomaincliques" "list")
  (list "" "pods" "list create delete")
  (list "" "events" "list")
  (list "apps" "daemonsets" "list")
)) $own) }}
{{- include "daemon.grant" (dict "root" . "name" (print (include "daemon.name" .) ".test") "accounts" $accounts "rules" (list
  (list "" "nodes" "list")
)) }}
