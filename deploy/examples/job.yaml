# A job on two nodes. It needs nothing but the claim: each pod starts once its node's IMEX is connected.
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata:
  name: job
spec:
  numNodes: 0
  channel:
    resourceClaimTemplate:
      name: job-channel
---
apiVersion: batch/v1
kind: Job
metadata:
  name: job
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
                  batch.kubernetes.io/job-name: job
      resourceClaims:
        - name: channel
          resourceClaimTemplateName: job-channel
      containers:
        # Put your workload here, with its GPUs.
        - name: work
          image: compute-domain-daemon:replace-me
          command: [ls, /dev/nvidia-caps-imex-channels]
          resources:
            claims:
              - name: channel
