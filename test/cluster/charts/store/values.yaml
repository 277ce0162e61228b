# Both the web server and the worker run this image.
image:
  repository: example.com/store
  tag: "1.0"
web:
  replicas: 1
  logLevel: info
  resources: {}
worker:
  replicas: 1
settings:
  currency: EUR
# A random one is made if this is empty.
password: ""
