apiVersion: v1
kind: Namespace
metadata:
  name: backflow
  labels:
    pod-security.kubernetes.io/enforce: restricted
