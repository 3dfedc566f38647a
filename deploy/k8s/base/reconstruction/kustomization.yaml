resources: [../workload]
nameSuffix: -reconstruction
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/component: reconstruction }
patches:
  - target: { kind: ScaledObject }
    patch: |-
      - { op: replace, path: /spec/triggers/0/metadata/query, value: 'sum(sartor_stage_demand{stage="reconstruction"})' }
