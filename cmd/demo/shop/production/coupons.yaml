# Remove this once the spring campaign is over.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coupons
data:
  SPRING10: 10%
