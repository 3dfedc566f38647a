resources: [../workload]
nameSuffix: -orchestrator
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/component: orchestrator }
patches:
  - target: { kind: ScaledObject }
    patch: |-
      - { op: replace, path: /spec/triggers/0/metadata/query, value: 'sum(max by (state) (sartor_jobs))' }
      - { op: replace, path: /spec/triggers/0/metadata/threshold, value: "4" }
      - { op: replace, path: /spec/minReplicaCount, value: 2 }
      - { op: replace, path: /spec/maxReplicaCount, value: 8 }
  - path: deployment.yaml
