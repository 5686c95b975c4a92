# One replica on one GPU. docs/kubernetes.md has the steps, and the reason for each probe.
#   kubectl create secret generic plumbline-keys --from-file=keys
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: plumbline
spec:
  selector:
    app.kubernetes.io/name: plumbline
  ports:
    - name: http
      port: 8000
      targetPort: http
---
# A StatefulSet gives each replica a cache volume of its own.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: plumbline
spec:
  serviceName: plumbline
  replicas: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: plumbline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: plumbline
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
        prometheus.io/path: /metrics
    spec:
      # The preStop pause, --shutdown-timeout, and 10 s for the engines to stop.
      terminationGracePeriodSeconds: 135
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: plumbline
          # Build deploy/Dockerfile, push it to your registry, and name it here.
          image: registry.example.com/plumbline:latest
          args:
            - Qwen/Qwen3-0.6B
            - --device=cuda
            - --api-key-file=/etc/plumbline/keys
            - --shutdown-timeout=120
            - --log-format=json
          env:
            - name: HF_TOKEN
              valueFrom:
                secretKeyRef:
                  name: plumbline-hub
                  key: token
                  optional: true
          ports:
            - name: http
              containerPort: 8000
          resources:
            requests:
              cpu: "4"
              memory: 16Gi
            limits:
              # The swap space is sized to fit in this.
              memory: 16Gi
              nvidia.com/gpu: 1
          # An hour to download, convert and load.
          startupProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet:
              path: /health_generate?timeout_s=8
              port: http
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 2
          # The server restarts its own engine, and running streams carry on. It has ten minutes for that.
          livenessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 30
          lifecycle:
            # Requests keep coming until every proxy has heard that the pod is going.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: cache
              mountPath: /cache
            # Not with subPath, under which the file would never change.
            - name: keys
              mountPath: /etc/plumbline
              readOnly: true
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: keys
          secret:
            secretName: plumbline-keys
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            # A checkpoint and its converted copy: twice the model's size.
            storage: 100Gi
