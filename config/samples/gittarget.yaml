apiVersion: backflow.dev/v1alpha1
kind: GitTarget
metadata:
  name: shop
  namespace: shop
spec:
  gitBranchRef: {name: main}
  path: apps/shop
  collections:
    - resources: [configmaps, deployments.apps, services]
