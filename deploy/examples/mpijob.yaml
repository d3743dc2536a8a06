# An MPIJob on two nodes. Only the workers claim the channel. Put in your own image and program.
apiVersion: resource.nvidia.com/v1beta1
kind: ComputeDomain
metadata:
  name: mpijob
spec:
  numNodes: 0
  channel:
    resourceClaimTemplate:
      name: mpijob-channel
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpijob
spec:
  slotsPerWorker: 4
  launcherCreationPolicy: WaitForWorkersReady
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: registry.example.com/your-image
              command: [mpirun, -np, '8', your-program]
    Worker:
      replicas: 2
      template:
        spec:
          resourceClaims:
            - name: channel
              resourceClaimTemplateName: mpijob-channel
          containers:
            - name: work
              image: registry.example.com/your-image
              command: [/usr/sbin/sshd, -De]
              resources:
                limits:
                  nvidia.com/gpu: 4
                claims:
                  - name: channel
