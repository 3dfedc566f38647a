# Deploy through an overlay of your own, over ../cpu or ../gpu: see docs/kubernetes.md.
namespace: sartor
resources:
  - namespace.yaml
  - network.yaml
  - orchestrator
  - perception
  - layering
  - templates
  - reconstruction
  - fitting
  - guidance
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/name: sartor }
configMapGenerator:
  - name: sartor
    literals:
      - SARTOR_BLOB_URL=s3://sartor
      - SARTOR_CACHE=/models
      - SARTOR_HOME=/tmp/sartor
      - SARTOR_HEALTH_ADDRESS=0.0.0.0:8081
      - SARTOR_METRICS_ADDRESS=0.0.0.0:9090
      - SARTOR_TLS_CERTIFICATE=/etc/sartor/tls/tls.crt
      - SARTOR_TLS_KEY=/etc/sartor/tls/tls.key
      - SARTOR_TLS_CA=/etc/sartor/tls/ca.crt
      - SARTOR_PERCEPTION_ADDRESS=dns:///sartor-perception:50051
      - SARTOR_LAYERING_ADDRESS=dns:///sartor-layering:50051
      - SARTOR_TEMPLATES_ADDRESS=dns:///sartor-templates:50051
      - SARTOR_RECONSTRUCTION_ADDRESS=dns:///sartor-reconstruction:50051
      - SARTOR_FITTING_ADDRESS=dns:///sartor-fitting:50051
      - SARTOR_GUIDANCE_ADDRESS=dns:///sartor-guidance:50051
      # A new pod has to be scheduled and load its models.
      - SARTOR_STAGE_PATIENCE_S=300
      - HF_HUB_OFFLINE=1
      - NUMBA_CACHE_DIR=/tmp/numba
