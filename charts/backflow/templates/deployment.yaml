{{- $webhook := .Values.webhook }}
{{- $mounts := dict }}
{{- if $webhook.enabled }}
{{- with $webhook.certificateSecret }}{{ $_ := set $mounts "webhook-certificate" (dict "secret" (dict "secretName" .)) }}{{ end }}
{{- with $webhook.clientCAConfigMap }}{{ $_ := set $mounts "webhook-client-ca" (dict "configMap" (dict "name" .)) }}{{ end }}
{{- end }}
{{- range $shard := include "backflow.shards" . | fromYamlArray }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $shard.name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "backflow.labels" $ | nindent 4 }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels:
      {{- toYaml $shard.labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $shard.labels $.Values.podLabels | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "backflow.serviceAccount" $ }}
      # A leader that is stopped pushes what it has, and then gives up its Lease.
      terminationGracePeriodSeconds: 40
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ include "backflow.image" $ | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - operator
            - --namespace={{ $.Release.Namespace }}
            - --leader-elect
            - --implicit-local-provider=false
            - --metrics-bind-address=:8080
            - --health-probe-bind-address=:8081
            - --log-level={{ $.Values.logLevel }}
            {{- with $.Values.clusterName }}
            - {{ printf "--cluster-name=%s" . | quote }}
            {{- end }}
            {{- if not $.Values.remoteSources.enabled }}
            - --no-remote-sources
            {{- end }}
            {{- with $.Values.remoteSources.allowedHosts }}
            - {{ printf "--allowed-remote-hosts=%s" (join "," .) | quote }}
            {{- end }}
            {{- with $shard.selector }}
            - {{ printf "--watch-label-selector=%s" . | quote }}
            {{- end }}
            {{- if $webhook.enabled }}
            - --webhook-bind-address=:{{ $webhook.port }}
            - --webhook-name={{ $shard.webhook }}
            - --webhook-replica-host=$(POD_IP)
            {{- if not $webhook.keepEdits }}
            - --webhook-keep-edits=false
            {{- end }}
            {{- if $webhook.certificateSecret }}
            - --webhook-cert-dir=/etc/backflow/webhook-certificate
            {{- end }}
            {{- if $webhook.clientCAConfigMap }}
            - --webhook-client-ca-file=/etc/backflow/webhook-client-ca/ca.crt
            - {{ printf "--webhook-client-names=%s" (join "," $webhook.clientNames) | quote }}
            {{- end }}
            {{- range $key, $value := $.Values.authors }}
            - {{ printf "--author-%s=%s" (kebabcase $key) $value | quote }}
            {{- end }}
            {{- end }}
            {{- range $.Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- with $.Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080, protocol: TCP}
            - {name: health, containerPort: 8081, protocol: TCP}
            {{- if $webhook.enabled }}
            - {name: webhook, containerPort: {{ $webhook.port }}, protocol: TCP}
          # Reviews keep coming until the Service has dropped the pod.
          lifecycle:
            preStop:
              sleep: {seconds: 3}
            {{- end }}
          # A restart costs the edits in memory their own commits, so be slow to ask for one.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml $.Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml $.Values.securityContext | nindent 12 }}
      {{- with $mounts }}
          volumeMounts:
            {{- range $name, $_ := . }}
            - {name: {{ $name }}, mountPath: /etc/backflow/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $name, $source := . }}
        - {{ merge (dict "name" $name) $source | toJson }}
        {{- end }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $.Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $shard.labels | nindent 14 }}
        {{- end }}
{{- end }}
