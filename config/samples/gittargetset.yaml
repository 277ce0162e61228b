# The Secret is in the operator's namespace.
apiVersion: backflow.dev/v1alpha1
kind: GitTargetSet
metadata:
  name: fleet
spec:
  repositories:
    - url: https://example.org/platform/fleet
      secretRef: {name: git}
