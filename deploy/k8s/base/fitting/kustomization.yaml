resources: [../workload]
nameSuffix: -fitting
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/component: fitting }
patches:
  - target: { kind: ScaledObject }
    patch: |-
      - { op: replace, path: /spec/triggers/0/metadata/query, value: 'sum(sartor_stage_demand{stage="fitting"})' }
      - { op: replace, path: /spec/triggers/0/metadata/threshold, value: "2" }
