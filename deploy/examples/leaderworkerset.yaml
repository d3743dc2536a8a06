# Two groups of two nodes, which share one domain. Put in your own image and program.
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata:
  name: leaderworkerset
spec:
  numNodes: 0
  channel:
    resourceClaimTemplate:
      name: leaderworkerset-channel
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: leaderworkerset
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 2
    workerTemplate:
      spec:
        resourceClaims:
          - name: channel
            resourceClaimTemplateName: leaderworkerset-channel
        containers:
          - name: work
            image: registry.example.com/your-image
            command: [your-program]
            resources:
              limits:
                nvidia.com/gpu: 4
              claims:
                - name: channel
