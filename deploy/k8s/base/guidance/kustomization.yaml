resources: [../workload]
nameSuffix: -guidance
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/component: guidance }
patches:
  - target: { kind: ScaledObject }
    patch: |-
      - { op: replace, path: /spec/triggers/0/metadata/query, value: 'sum(rate(sartor_call_seconds_sum{method="Score"}[2m]))' }
      - { op: replace, path: /spec/triggers/0/metadata/threshold, value: "2" }
