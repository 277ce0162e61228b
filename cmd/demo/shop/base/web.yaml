# The storefront.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: "example.org/shop/web:1.4.2"
        envFrom:
        - configMapRef: {name: settings}
        ports:
        - containerPort: 8080
        resources:
          requests:
            cpu: 0.25       # the server calls this 250m
            memory: 1024Mi  # and this 1Gi
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
  - port: 80
    targetPort: 8080
