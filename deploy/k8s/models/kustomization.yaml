# The volume that the services read their models from, and a Job that fills it. See docs/kubernetes.md.
namespace: sartor
resources: [models.yaml]
images:
  - { name: sartor, newTag: cpu }
