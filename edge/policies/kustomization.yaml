# The policy as a ConfigMap, for k8s/base. It is made here because kustomize reads no file above a kustomization.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: hwlab-cloud-web-policy
    files:
      - policy.yaml=hwlab-v02.yaml
    options:
      # With a hash in its name, each edit would restart the pods instead of reloading in place.
      disableNameSuffixHash: true
