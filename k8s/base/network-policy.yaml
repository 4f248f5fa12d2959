apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hwlab-cloud-web
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: hwlab-cloud-web
  policyTypes: [Ingress, Egress]
  ingress:
    # On this port, any peer in --trusted-proxy can set the client's address with a PROXY header. So only frpc
    # may connect.
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hwlab-cloud-web-frpc
      ports:
        - port: 8080
    # Runners. 8081 is the Pod's port: the targetPort of port 8080 of the Service hwlab-cloud-web.
    - from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: [agentrun-v01, agentrun-v02]
      ports:
        - port: 8081
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9090
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: hwlab-cloud-api
      ports:
        - port: 6667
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
