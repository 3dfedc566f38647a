apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: sartor
spec:
  scaleTargetRef: { name: sartor }
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        query: each service sets its own
        threshold: "1"
