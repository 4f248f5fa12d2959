# The Service that runners call. It targets the direct port, where the edge trusts no PROXY header and no
# X-Forwarded-For, so a client cannot forge its address.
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
# The Service for frpc only. It targets the port on which a PROXY header is trusted.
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
