# A job on two nodes whose init container waits until each IMEX is connected to the other. Most jobs do not need this:
# see job.yaml. It is for static daemons, which hold no job back. Its namespace must be in the chart's `readers.namespaces`.
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata:
  name: gated-job
spec:
  numNodes: 0
  channel:
    resourceClaimTemplate:
      name: gated-job-channel
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gated-job
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  batch.kubernetes.io/job-name: gated-job
      resourceClaims:
        - name: channel
          resourceClaimTemplateName: gated-job-channel
      initContainers:
        - name: wait-for-peers
          image: compute-domain-daemon:replace-me
          # --nodes is the number of nodes that the job takes.
          command:
            - compute-domain-daemon
            - wait
            - pod/$(POD_NAME)
            - --connected
            - --nodes=2
            - --driver-namespace=dra-driver-nvidia-gpu
            - --timeout=10m
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          # After a timeout, `kubectl describe pod` then names the pairs that are not connected.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: { cpu: 10m, memory: 128Mi }
          securityContext:
            runAsNonRoot: true
            # On OpenShift, leave the user out.
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
      containers:
        # Put your workload here, with its GPUs.
        - name: work
          image: compute-domain-daemon:replace-me
          command: [ls, /dev/nvidia-caps-imex-channels]
          resources:
            claims:
              - name: channel
