resources: [../workload]
nameSuffix: -templates
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/component: templates }
patches:
  - target: { kind: ScaledObject }
    patch: |-
      - { op: replace, path: /spec/triggers/0/metadata/query, value: 'sum(sartor_stage_demand{stage="templates"})' }
