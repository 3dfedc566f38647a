# Headless, so that a caller sees every replica and can look for a free one.
apiVersion: v1
kind: Service
metadata:
  name: sartor
spec:
  clusterIP: None
  ports:
    - { name: grpc, port: 50051 }
    - { name: metrics, port: 9090 }
