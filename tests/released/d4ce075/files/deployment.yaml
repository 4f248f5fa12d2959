apiVersion: apps/v1
kind: Deployment
metadata:
  name: hwlab-cloud-web
  labels:
    app.kubernetes.io/name: hwlab-cloud-web
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: hwlab-cloud-web
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hwlab-cloud-web
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      automountServiceAccountToken: false
      # A Service named hwlab-edge would set HWLAB_EDGE_PORT to tcp://ADDRESS:PORT.
      enableServiceLinks: false
      # The preStop sleep, the edge's 15 s of grace, and some to spare.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: hwlab-cloud-web
      containers:
        - name: edge
          image: hwlab-edge
          args:
            - serve
            - --host=0.0.0.0
            - --port=8080
            - --admin-port=9090
            - --policy=/etc/hwlab-edge/policy.yaml
          envFrom:
            - configMapRef:
                name: hwlab-cloud-web-settings
            # For HWLAB_EDGE_REDIS_URL, which may hold a password.
            - secretRef:
                name: hwlab-cloud-web-secrets
                optional: true
          ports:
            - name: http
              containerPort: 8080
            - name: admin
              containerPort: 9090
          startupProbe:
            httpGet:
              path: /health/live
              port: admin
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet:
              path: /health/ready
              port: admin
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /health/live
              port: admin
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # The edge stops accepting at once on SIGTERM, so the Service must have dropped the pod by then.
            preStop:
              sleep:
                seconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole folder: a file mounted by subPath is never updated.
            - name: policy
              mountPath: /etc/hwlab-edge
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: hwlab-cloud-web-policy
