apiVersion: v2
name: store
version: 1.0.0
dependencies:
  - name: cache
    version: 1.0.0
