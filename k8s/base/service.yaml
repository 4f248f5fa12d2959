apiVersion: v1
kind: Service
metadata:
  name: hwlab-cloud-web
  labels:
    app.kubernetes.io/name: hwlab-cloud-web
spec:
  selector:
    app.kubernetes.io/name: hwlab-cloud-web
  ports:
    - name: http
      port: 8080
      targetPort: http
