{{- if .Values.localProvider.create }}
{{- include "backflow.object" (dict "root" . "kind" "KubeProvider" "name" "local" "spec" (omit .Values.localProvider "create")) }}
{{- end }}
