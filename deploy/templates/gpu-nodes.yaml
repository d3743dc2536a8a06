{{- /*
Two sleeping pods on each GPU node. Neither may have the label resource.nvidia.com/computeDomain, by which the driver
knows a daemon pod.

pre-pull puts the image on the node before a job needs it. It stays, since the kubelet may collect an unused image.

room holds the daemon's requests. A daemon's pod comes only after the job's, which may have filled the node. The driver
asks for the daemon by a label on the node, and the same label sends this pod away.
*/}}
{{- $needsRoom := and .Values.reserveRoom .Values.policy.enabled (not .Values.priorityClassName) }}
{{- range $job, $isWanted := dict "pre-pull" .Values.prePull.enabled "room" $needsRoom }}
{{- if $isWanted }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "daemon.metadata" (dict "root" $ "name" (print "compute-domain-daemon-" $job) "namespace" $.Release.Namespace) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: compute-domain-daemon-{{ $job }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 25%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: compute-domain-daemon-{{ $job }}
    spec:
      nodeSelector: {{ include "daemon.gpuNodes" $ }}
      {{- if eq $job "room" }}
      priorityClassName: {{ include "daemon.name" $ }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{ key: resource.nvidia.com/computeDomain, operator: DoesNotExist }]
      {{- end }}
      # A daemon pod can land on any tainted node.
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      {{- include "daemon.restrictedPod" $ | trim | nindent 6 }}
      containers:
        - name: hold
          {{- include "daemon.restrictedContainer" $ | nindent 10 }}
          # As PID 1, sleep would ignore SIGTERM. 143 is its exit code after one.
          command: [tini, -e, '143', --, sleep, infinity]
          {{- if eq $job "room" }}
          resources: { requests: {{ (include "daemon.resources" $ | fromJson).requests | toJson }} }
          {{- else }}
          resources:
            requests: { cpu: 1m, memory: 4Mi }
            limits: { memory: 32Mi }
          {{- end }}
{{- end }}
{{- end }}
