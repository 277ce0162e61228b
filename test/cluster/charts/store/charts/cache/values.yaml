replicaCount: 1
image: example.com/cache:7.0
