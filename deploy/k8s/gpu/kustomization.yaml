namespace: sartor
resources: [../base, triton]
images:
  - { name: sartor, newTag: cuda }
configMapGenerator:
  - name: sartor
    behavior: merge
    literals: [SARTOR_TRITON_ADDRESS=dns:///sartor-triton:50051]
patches:
  - path: on-gpu.yaml
    target:
      kind: Deployment
      labelSelector: app.kubernetes.io/component in (perception, layering, templates, reconstruction, triton)
