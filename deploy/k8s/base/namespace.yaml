apiVersion: v1
kind: Namespace
metadata:
  name: sartor
  labels:
    pod-security.kubernetes.io/enforce: restricted
