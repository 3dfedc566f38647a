# Nothing gets in or out but what is listed.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sartor
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: sartor }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: metrics }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
  egress:
    - ports: [{ port: grpc }]
      to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: sartor }
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - ports: [{ port: 443 }] # the bucket, and an OIDC issuer
    - ports: [{ port: 4317 }] # an OpenTelemetry collector
      to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sartor-orchestrator
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: orchestrator }
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: grpc }]
  egress:
    - ports: [{ port: 5432 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sartor-stages
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [perception, layering, templates, reconstruction, fitting] }
  ingress:
    - ports: [{ port: grpc }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: orchestrator }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sartor-guidance
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [guidance] }
  ingress:
    - ports: [{ port: grpc }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: reconstruction }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sartor-triton
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [triton] }
  ingress:
    - ports: [{ port: grpc }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/component: guidance }
