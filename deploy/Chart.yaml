apiVersion: v2
name: compute-domain-daemon
description: "Supervisor for nvidia-imex: a drop-in for the ComputeDomain daemon of NVIDIA's DRA driver"
type: application
version: 0.3.0
appVersion: 0.3.0
keywords: [imex, nvlink, dra]
annotations:
  licenses: Apache-2.0
