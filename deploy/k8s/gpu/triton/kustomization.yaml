resources: [../../base/workload]
nameSuffix: -triton
labels:
  - includeSelectors: true
    pairs: { app.kubernetes.io/name: sartor, app.kubernetes.io/component: triton }
patches:
  - target: { kind: ScaledObject }
    patch: |-
      - { op: replace, path: /spec/triggers/0/metadata/query, value: 'sum(rate(sartor_call_seconds_sum{method="Score"}[2m]))' }
      - { op: replace, path: /spec/triggers/0/metadata/threshold, value: "8" }
  # Triton's gRPC port wants a certificate, and its HTTP port would infer without one. So the probes only connect:
  # it opens its ports once the models are loaded.
  - target: { kind: Deployment }
    patch: |-
      - { op: replace, path: /spec/template/spec/containers/0/image, value: sartor-triton }
      - op: replace
        path: /spec/template/spec/containers/0/command
        value:
          - tritonserver
          - --model-repository=/app/deploy/model_repository
          - --allow-http=false
          - --grpc-address=0.0.0.0
          - --grpc-port=50051
          - --grpc-use-ssl-mutual=true
          - --grpc-server-cert=/etc/sartor/tls/tls.crt
          - --grpc-server-key=/etc/sartor/tls/tls.key
          - --grpc-root-cert=/etc/sartor/tls/ca.crt
          - --metrics-address=0.0.0.0
          - --metrics-port=9090
      - { op: remove, path: /spec/template/spec/containers/0/envFrom/1 }
      - { op: remove, path: /spec/template/spec/containers/0/ports/1 }
      - op: replace
        path: /spec/template/spec/containers/0/startupProbe
        value: { tcpSocket: { port: 9090 }, periodSeconds: 5, failureThreshold: 120 }
      - { op: replace, path: /spec/template/spec/containers/0/readinessProbe, value: { tcpSocket: { port: 50051 } } }
      - { op: replace, path: /spec/template/spec/containers/0/livenessProbe, value: { httpGet: { port: 9090, path: /metrics } } }
      - { op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: { name: shm, mountPath: /dev/shm } }
      - { op: add, path: /spec/template/spec/volumes/-, value: { name: shm, emptyDir: { medium: Memory, sizeLimit: 1Gi } } }
