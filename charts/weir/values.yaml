# Built from deploy/Containerfile. It runs the operator, and every job that names no image of its own.
image: weir:0.1.0
# These two are for the operator's pod. A job has its own, in its spec.
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The one namespace to serve, which confines the operator's rights to it. Empty means all.
watchNamespace: ""

resources:
  requests: {cpu: 20m, memory: 32Mi}
  limits: {memory: 256Mi}
podAnnotations: {}
