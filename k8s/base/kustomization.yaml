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
  # Kustomize adds a hash of the content to this ConfigMap's name. A changed setting therefore starts a
  # rolling update, and `kubectl rollout undo` restores the old settings.
  - name: hwlab-cloud-web-settings
    literals:
      - HWLAB_EDGE_UPSTREAM=http://hwlab-cloud-api:6667
