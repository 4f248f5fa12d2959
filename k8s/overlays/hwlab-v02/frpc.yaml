# frpc has its own Deployment, and is not a sidecar of the edge. So a rolling update of the edge closes no
# tunnel, and the edge's Pods need no egress out of the cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hwlab-cloud-web-frpc
  labels:
    app.kubernetes.io/name: hwlab-cloud-web-frpc
spec:
  replicas: 2
  # A new Pod must be ready (a member of frp's load-balancing group) this long before an old Pod is stopped.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: hwlab-cloud-web-frpc
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hwlab-cloud-web-frpc
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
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
              app.kubernetes.io/name: hwlab-cloud-web-frpc
      containers:
        - name: frpc
          image: ghcr.io/fatedier/frpc:v0.70.1
          args: [-c, /etc/frp/frpc.toml]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: FRP_GROUP_KEY
              valueFrom:
                secretKeyRef:
                  name: hwlab-cloud-web-frp
                  key: group-key
          # /healthz and `frpc status` succeed even when the server has refused the proxy, so this probe
          # reads the proxy's state. Its output, which includes frp's error, appears in the Pod's events.
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - >-
                  wget -q -Y off -O - http://127.0.0.1:7400/api/status
                  | awk '{ print } /"status": *"running"/ { up = 1 } END { exit !up }'
            periodSeconds: 10
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/frp
              readOnly: true
            - name: token
              mountPath: /run/secrets/frp
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: hwlab-cloud-web-frpc
        - name: token
          secret:
            secretName: hwlab-cloud-web-frp
            items:
              - key: token
                path: token
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hwlab-cloud-web-frpc
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: hwlab-cloud-web-frpc
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hwlab-cloud-web-frpc
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hwlab-cloud-web-frpc
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hwlab-cloud-web
      ports:
        - port: 8080
    # The frp server. Add an ipBlock once its address is known.
    - ports:
        - port: 7000
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - port: 53
          protocol: UDP
        - port: 53
          protocol: TCP
