apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: backflow-cursor-0b6553f432465da19b63
  labels:
    backflow.dev/cursor: "true"
  annotations:
    backflow.dev/cursor: '{"format":1,"fingerprint":"print","since":"c0ffee","collections":{"configmaps/shop":{"version":"120","lineage":"uid","deletions":[["","ConfigMap","shop","flags","100"]],"applier":"applier-uid"},"deployments.apps/shop":{"version":"42","lineage":"uid","deletions":[["apps","Deployment","shop","web","41"]],"applier":"applier-uid"}},"prunable":[["apps","Deployment","shop","old"],["apps","Deployment","shop","web"]]}'
    backflow.dev/ignore: "true"
    backflow.dev/target: shop/shop
spec: {}
