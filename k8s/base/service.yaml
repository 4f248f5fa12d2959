# The address that runners are given. It leads to the port on which no client can name its own address.
apiVersion: v1
kind: Service
metadata:
  name: hwlab-cloud-web
  labels:
    app.kubernetes.io/name: hwlab-cloud-web
    # An upgrade uses this label to apply this Service last. See docs/operations.md.
    app.kubernetes.io/component: direct
spec:
  selector:
    app.kubernetes.io/name: hwlab-cloud-web
  ports:
    - name: http
      port: 8080
      targetPort: direct
---
# For frpc alone. It leads to the port on which a PROXY header is trusted.
apiVersion: v1
kind: Service
metadata:
  name: hwlab-cloud-web-tunnel
  labels:
    app.kubernetes.io/name: hwlab-cloud-web
spec:
  selector:
    app.kubernetes.io/name: hwlab-cloud-web
  ports:
    - name: http
      port: 8080
      targetPort: http
