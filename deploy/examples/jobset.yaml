# A JobSet on two nodes. Put in your own image and program.
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata:
  name: jobset
spec:
  numNodes: 0
  channel:
    resourceClaimTemplate:
      name: jobset-channel
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: jobset
spec:
  replicatedJobs:
    - name: workers
      replicas: 1
      template:
        spec:
          completions: 2
          parallelism: 2
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              resourceClaims:
                - name: channel
                  resourceClaimTemplateName: jobset-channel
              containers:
                - name: work
                  image: registry.example.com/your-image
                  command: [your-program]
                  resources:
                    limits:
                      nvidia.com/gpu: 4
                    claims:
                      - name: channel
