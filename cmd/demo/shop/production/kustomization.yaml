apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop

resources:
- ../base
- coupons.yaml

replicas:
- name: web
  count: 2   # enough for a weekday
