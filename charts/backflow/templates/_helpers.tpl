{{/* The name of the release's objects. It leaves room for a shard's. */}}
{{- define "backflow.name" -}}
{{- ternary .Release.Name (printf "%s-backflow" .Release.Name) (contains "backflow" .Release.Name) | trunc 42 | trimSuffix "-" -}}
{{- end }}

{{- define "backflow.selectorLabels" -}}
app.kubernetes.io/name: backflow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "backflow.labels" -}}
{{ include "backflow.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "backflow.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "backflow.name" .) -}}
{{- end }}

{{- define "backflow.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{/* A YAML list with the name, webhook, pod labels and selector of each Deployment. */}}
{{- define "backflow.shards" -}}
{{- $names := dict }}
{{- range .Values.shards | default (list (dict "name" "")) }}
{{- if hasKey $names .name }}{{ fail (printf "shards: two are named %q; rename one" .name) }}{{ end }}
{{- $_ := set $names .name true }}
{{- $name := list (include "backflow.name" $) .name | compact | join "-" }}
- name: {{ $name }}
  webhook: {{ gt (len $name) 55 | ternary (printf "%s-%s" (trunc 46 $name) (sha256sum $name | trunc 8)) $name }}-webhook
  selector: {{ .selector | default "" | quote }}
  labels:
    {{- include "backflow.selectorLabels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ list "operator" .name | compact | join "-" }}
{{- end }}
{{- end }}

{{/*
An object of one of Backflow's own kinds. Takes root, kind, name, spec and,
optionally, namespace.

Helm resolves every kind of a release before it creates anything, so an object
whose CRD comes in the same release has to be a hook. But each run of a hook
deletes its object first, which would interrupt mirroring at every upgrade. So
it is a hook only while its kind is unknown, and carries the marks by which the
next upgrade adopts it. Helm never removes a hook's object; "keep" makes an
adopted one behave alike.

A Helm that applies on the client's side adopts an object without changing it.
There, a changed spec needs the hook too.
*/}}
{{- define "backflow.object" -}}
{{- $checksum := toJson .spec | sha256sum | trunc 16 }}
{{- $hook := not (.root.Capabilities.APIVersions.Has (printf "backflow.dev/v1alpha1/%s" .kind)) }}
{{- if not $hook }}
{{- $live := lookup "backflow.dev/v1alpha1" .kind (.namespace | default "") .name }}
{{- $ours := eq .root.Release.Name (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) }}
{{- $hook = and $ours (ne $checksum (dig "metadata" "annotations" "backflow.dev/chart-checksum" "" $live)) }}
{{- range dig "metadata" "managedFields" list $live }}
{{- if and (eq .operation "Apply") (hasPrefix "helm" .manager) }}{{ $hook = false }}{{ end }}
{{- end }}
{{- end -}}
apiVersion: backflow.dev/v1alpha1
kind: {{ .kind }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "backflow.labels" .root | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    backflow.dev/chart-checksum: {{ quote $checksum }}
    {{- if $hook }}
    helm.sh/hook: post-install,post-upgrade,post-rollback
    meta.helm.sh/release-name: {{ .root.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ .root.Release.Namespace | quote }}
    {{- end }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
