{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
{{- $shards := include "backflow.shards" $ | fromYamlArray | len }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "backflow.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) .labels (include "backflow.labels" $ | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace "vector(0)) < 1" (printf "vector(0)) < %d" $shards) | trim | nindent 2 }}
{{- end }}
{{- end }}
