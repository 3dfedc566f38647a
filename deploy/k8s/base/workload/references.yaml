nameReference:
  - kind: Deployment
    fieldSpecs:
      - { kind: ScaledObject, path: spec/scaleTargetRef/name }
