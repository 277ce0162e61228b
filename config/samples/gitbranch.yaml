apiVersion: backflow.dev/v1alpha1
kind: GitBranch
metadata:
  name: main
  namespace: shop
spec:
  url: https://example.org/shop.git
  branch: main
  # kubectl -n shop create secret generic git --from-literal username=robot --from-literal password="$TOKEN"
  secretRef: {name: git}
