apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/part-of: hwlab
resources:
  - ../../edge/policies
  - deployment.yaml
  - service.yaml
  - availability.yaml
  - network-policy.yaml
configMapGenerator:
  # Its name carries a hash, so a changed setting rolls the pods and `rollout undo` brings the old one back.
  - name: hwlab-cloud-web-settings
    literals:
      - HWLAB_EDGE_UPSTREAM=http://hwlab-cloud-api:6667
