apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The namespace itself is not listed: cloud-api lives there too, and `kubectl delete -k` would take it along.
namespace: hwlab-v02
resources:
  - ../../base
  - frpc.yaml
images:
  - name: hwlab-edge
    newName: registry.example.com/hwlab/hwlab-edge # placeholder
    newTag: replace-me
configMapGenerator:
  - name: hwlab-cloud-web-settings
    behavior: merge
    literals:
      - HWLAB_EDGE_ENVIRONMENT=hwlab-v02
      - HWLAB_EDGE_UPSTREAM=http://hwlab-cloud-api.hwlab-v02.svc.cluster.local:6667
      - HWLAB_EDGE_PUBLIC_ORIGIN=http://frp.example.com:19666 # placeholder
      - HWLAB_EDGE_PROXY_PROTOCOL=true
      # Narrow this to the cluster's pod network. The NetworkPolicy admits frpc alone.
      - HWLAB_EDGE_TRUSTED_PROXY=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
  - name: hwlab-cloud-web-frpc
    files:
      - frpc.toml
