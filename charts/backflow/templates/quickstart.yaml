{{- with .Values.quickStart }}
{{- if .url }}
{{- $branch := dict "url" .url "branch" .branch }}
{{- with .secretName }}{{ $_ := set $branch "secretRef" (dict "name" .) }}{{ end }}
{{- $target := dict
  "gitBranchRef" (dict "name" .name)
  "path" (.path | default (printf "apps/%s" .namespace))
  "collections" (list (dict "resources" .resources)) }}
{{- range $kind, $spec := dict "GitBranch" (mergeOverwrite $branch .gitBranch) "GitTarget" (mergeOverwrite $target .gitTarget) }}
---
{{ include "backflow.object" (dict "root" $ "kind" $kind "name" $.Values.quickStart.name "namespace" $.Values.quickStart.namespace "spec" $spec) }}
{{- end }}
{{- else if or .secretName .path .gitBranch .gitTarget }}
{{- fail "quickStart.url is empty; set it, or remove the other quickStart values" }}
{{- end }}
{{- end }}
