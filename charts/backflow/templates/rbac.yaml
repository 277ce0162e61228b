{{- if .Values.rbac.create }}
{{- $name := include "backflow.name" . }}
{{- $unused := list }}
{{- if not .Values.rbac.appliers.flux }}
{{- $unused = concat $unused (list "helm.toolkit.fluxcd.io" "kustomize.toolkit.fluxcd.io" "source.toolkit.fluxcd.io" "source.extensions.fluxcd.io") }}
{{- end }}
{{- if not .Values.rbac.appliers.argocd }}
{{- $unused = append $unused "argoproj.io" }}
{{- end }}

{{- /* The operator's own rules come from the markers in its source. */}}
{{- $roles := list }}
{{- range .Files.Get "generated/role.yaml" | splitList "---\n" | compact }}
{{- $role := fromYaml . }}
{{- $rules := list }}
{{- range $rule := $role.rules }}
{{- range $unused }}{{ $_ := set $rule "apiGroups" (without $rule.apiGroups .) }}{{ end }}
{{- if $rule.apiGroups }}{{ $rules = append $rules $rule }}{{ end }}
{{- end }}
{{- $roles = append $roles (dict "kind" $role.kind "name" $name "rules" $rules) }}
{{- end }}

{{- $readable := list }}
{{- $everything := ternary (list (dict "apiGroups" (list "*") "resources" (list "*"))) list (.Values.rbac.readEverything | default false) }}
{{- range concat .Values.rbac.readable (.Values.rbac.extraReadable | default list) $everything }}
{{- $readable = append $readable (merge (dict "verbs" (list "get" "list" "watch")) .) }}
{{- end }}
{{- $roles = append $roles (dict "kind" "ClusterRole" "name" (printf "%s-readable" $name) "rules" $readable) }}

{{- if .Values.webhook.enabled }}
{{- $own := list }}
{{- range include "backflow.shards" . | fromYamlArray }}{{ $own = append $own .webhook }}{{ end }}
{{- $kinds := list "validatingwebhookconfigurations" }}
{{- if .Values.webhook.keepEdits }}{{ $kinds = append $kinds "mutatingwebhookconfigurations" }}{{ end }}
{{- $configurations := dict "apiGroups" (list "admissionregistration.k8s.io") "resources" $kinds "resourceNames" $own "verbs" (list "get" "update") }}
{{- $secrets := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" $own "verbs" (list "get" "list" "watch" "update") }}
{{- $roles = append $roles (dict "kind" "ClusterRole" "name" (printf "%s-webhook" $name) "rules" (list $configurations)) }}
{{- $roles = append $roles (dict "kind" "Role" "name" (printf "%s-webhook" $name) "rules" (list $secrets)) }}
{{- end }}

{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  {{- if eq .kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- if eq .kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "backflow.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
