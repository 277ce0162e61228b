{{- if .Values.rbac.create }}
{{- /* KubeProvider and GitTargetSet are cluster-scoped, and stay with the cluster's administrators. */}}
{{- $resources := list }}
{{- range $path, $_ := .Files.Glob "generated/crd/*.yaml" }}
{{- $spec := ($.Files.Get $path | fromYaml).spec }}
{{- if eq $spec.scope "Namespaced" }}{{ $resources = append $resources $spec.names.plural }}{{ end }}
{{- end }}
{{- $read := list "get" "list" "watch" }}
{{- range $role, $verbs := dict "view" $read "edit" (concat $read (list "create" "update" "patch" "delete" "deletecollection")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "backflow.name" $ }}-{{ $role }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
    {{- if $.Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- end }}
rules:
  - apiGroups: [backflow.dev]
    resources: [{{ join ", " $resources }}]
    verbs: [{{ join ", " $verbs }}]
{{- end }}
{{- end }}
