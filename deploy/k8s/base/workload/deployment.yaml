apiVersion: apps/v1
kind: Deployment
metadata:
  name: sartor
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be named SARTOR_…
      terminationGracePeriodSeconds: 75 # longer than SARTOR_DRAIN_S
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: sartor }
      containers:
        - name: sartor
          image: sartor
          command: [sartor, serve, $(SERVICE), --listen, "0.0.0.0:50051"]
          env:
            - name: SERVICE
              valueFrom:
                fieldRef: { fieldPath: "metadata.labels['app.kubernetes.io/component']" }
            # Torch would start a thread for each of the node's cores.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: { resource: requests.cpu }
          envFrom:
            - configMapRef: { name: sartor }
            - secretRef: { name: sartor-store, optional: true } # absent where the pod's own identity is used
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: health, containerPort: 8081 }
            - { name: metrics, containerPort: 9090 }
          startupProbe:
            grpc: { port: 8081 }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: { port: 8081 }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            grpc: { port: 8081, service: liveness }
            timeoutSeconds: 10
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /etc/sartor/tls, readOnly: true }
            - { name: models, mountPath: /models, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tls
          secret: { secretName: sartor-tls }
        - name: models
          persistentVolumeClaim: { claimName: sartor-models, readOnly: true }
        - name: tmp
          emptyDir: { sizeLimit: 2Gi }
