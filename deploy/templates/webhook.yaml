{{- if and .Values.policy.enabled (not (include "daemon.policyApi" .)) }}
{{- $name := include "daemon.name" . }}
{{- $own := dict "root" . "name" "compute-domain-daemon-webhook" "namespace" .Release.Namespace }}
{{- $pods := "{ app.kubernetes.io/name: compute-domain-daemon-webhook }" }}
# It has no caBundle. Each replica makes a certificate and adds it here, so the chart renders the same every time.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "daemon.metadata" (dict "root" . "name" $name) }}
webhooks:
{{- range $kind, $conditions := dict "domain" "daemon.matchConditions" "static" "daemon.staticConditions" }}
  - name: {{ $kind }}.compute-domain-daemon.resource.nvidia.com
    clientConfig:
      service: { name: {{ $own.name }}, namespace: {{ quote $own.namespace }}, path: /mutate }
    admissionReviewVersions: [v1]
    sideEffects: None
    # An outage delays new domains, where Ignore would start the Go daemon without a word.
    failurePolicy: Fail
    rules: [{{ include "daemon.rule" $kind }}]
    {{- include "daemon.selectors" (list $ $kind) | nindent 4 }}
    matchConditions: {{- include $conditions $ | nindent 6 }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "daemon.metadata" $own }}
spec:
  selector: {{ $pods }}
  ports:
    - { name: https, port: 443, targetPort: 10250 }
---
apiVersion: apps/v1
kind: Deployment
{{ include "daemon.metadata" $own }}
spec:
  replicas: 2
  selector:
    matchLabels: {{ $pods }}
  template:
    metadata:
      labels: {{ $pods }}
    spec:
      serviceAccountName: {{ $own.name }}
      {{- include "daemon.placement" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $pods }}
          matchLabelKeys: [pod-template-hash]
      {{- include "daemon.restrictedPod" . | trim | nindent 6 }}
      containers:
        - name: webhook
          {{- include "daemon.restrictedContainer" . | nindent 10 }}
          # 10250 is the kubelet's port, which every cloud's firewall opens to the API server.
          command: [compute-domain-daemon, webhook, --listen-port=10250]
          ports:
            - { name: https, containerPort: 10250 }
          # The port opens once the API server has the certificate.
          readinessProbe:
            tcpSocket: { port: https }
            periodSeconds: 2
            timeoutSeconds: 5
          # Requests still arrive for a moment after the pod is deleted.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 10m, memory: 96Mi }
            limits: { memory: 256Mi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "daemon.metadata" $own }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $pods }}
{{- if .Values.networkPolicy.enabled }}
---
# For a namespace that denies all by default. No selector can name the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "daemon.metadata" $own }}
spec:
  podSelector:
    matchLabels: {{ $pods }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ protocol: TCP, port: 10250 }]
{{- end }}

{{- $accounts := list "webhook" }}
{{- include "daemon.account" (dict "root" . "account" "webhook") }}
{{- include "daemon.grant" (merge (dict "accounts" $accounts "rules" (list (list "" "configmaps" "get" "compute-domain-daemon-changes"))) $own) }}
{{- include "daemon.grant" (dict "root" . "name" (print $name ".webhook") "accounts" $accounts "rules" (list
  (list "admissionregistration.k8s.io" "mutatingwebhookconfigurations" "get patch" $name)
  (list "resource.nvidia.com" "computedomains" "list")
)) }}
{{- /* Without this, the webhook could have itself called for every Secret of the cluster. */}}
{{- include "daemon.confine" (dict "root" . "name" (print $name ".webhook") "accounts" $accounts
  "rule" "apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], operations: [UPDATE]"
  "validations" (include "daemon.onlyCertificates" .)
) }}
{{- end }}

{{- define "daemon.onlyCertificates" -}}
- expression: >-
    object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
    object.metadata.?finalizers == oldObject.metadata.?finalizers &&
    object.webhooks.size() == oldObject.webhooks.size() &&
    dyn(object.webhooks).all(new, dyn(oldObject.webhooks).exists(old,
      new.size() == old.size() &&
      new.clientConfig.?service == old.clientConfig.?service &&
      new.all(field, field == 'clientConfig' || new[?field] == old[?field])))
  reason: Forbidden
  message: the webhook may change only its certificates
{{- end }}
