apiVersion: v1
kind: Service
metadata:
  name: {{ include "backflow.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "backflow.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  # Each replica is scraped by itself.
  clusterIP: None
  selector:
    {{- include "backflow.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
