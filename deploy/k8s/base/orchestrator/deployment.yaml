apiVersion: apps/v1
kind: Deployment
metadata:
  name: sartor
spec:
  template:
    spec:
      containers:
        - name: sartor
          env:
            - name: SARTOR_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: sartor-database, key: url }
            - { name: SARTOR_API_KEYS_FILE, value: /etc/sartor/keys/keys }
            - { name: SARTOR_CONCURRENT_JOBS, value: "4" }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          volumeMounts:
            - { name: keys, mountPath: /etc/sartor/keys, readOnly: true }
            - { mountPath: /models, $patch: delete }
      volumes:
        - name: keys
          secret: { secretName: sartor-keys }
        - { name: models, $patch: delete }
