# The Application consents with the annotation backflow.dev/allowed-namespaces: shop.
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
  applier: {kind: Application, name: shop, namespace: argocd}
