{{- if .Values.webhook.enabled }}
{{- range $shard := include "backflow.shards" . | fromYamlArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $shard.webhook }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
spec:
  selector:
    {{- toYaml $shard.labels | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
---
# The operator fills in this and the configurations. They are made here so that it
# needs no permission to create any, and so that an uninstall removes them.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $shard.webhook }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $shard.webhook }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
{{- if $.Values.webhook.keepEdits }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $shard.webhook }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
{{- end }}
{{- end }}
{{- with .Values.webhook.apiServerCIDRs }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "backflow.name" $ }}-webhook
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "backflow.selectorLabels" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}, {port: health}]
    - ports: [{port: webhook}]
      from:
        - podSelector:
            matchLabels:
              {{- include "backflow.selectorLabels" $ | nindent 14 }}
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
{{- end }}
{{- end }}
