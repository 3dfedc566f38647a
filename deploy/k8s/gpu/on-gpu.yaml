apiVersion: apps/v1
kind: Deployment
metadata:
  name: each
spec:
  template:
    spec:
      nodeSelector: { nvidia.com/gpu.present: "true" }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: sartor
          env:
            - { name: SARTOR_DEVICE, value: cuda }
          resources:
            requests: { memory: 6Gi }
            limits: { memory: 12Gi, nvidia.com/gpu: 1 }
