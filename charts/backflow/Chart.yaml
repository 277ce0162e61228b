apiVersion: v2
name: backflow
description: Mirrors live edits of a cluster into Git, and has Flux or Argo CD apply them
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, flux, argocd]
annotations:
  licenses: Apache-2.0
