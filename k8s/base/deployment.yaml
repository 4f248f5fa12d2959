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
      # With service links, a Service named hwlab-edge would set the variable HWLAB_EDGE_PORT to
      # tcp://ADDRESS:PORT, and the edge reads that variable as --port.
      enableServiceLinks: false
      # The preStop sleep (5 s), the edge's graceful shutdown (--grace, 15 s), and a margin.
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
            - --direct-port=8081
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
            - name: direct
              containerPort: 8081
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
            # The edge stops accepting connections as soon as it gets SIGTERM. Wait first, so that the Pod
            # is removed from the Service's endpoints by then.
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
            # Mount the whole ConfigMap: the kubelet never updates a file that is mounted by subPath.
            - name: policy
              mountPath: /etc/hwlab-edge
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: hwlab-cloud-web-policy
