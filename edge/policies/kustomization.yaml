# The policy as a ConfigMap, for k8s/base. It is generated here, next to the policy, because kustomize does
# not read files outside a kustomization's directory.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: hwlab-cloud-web-policy
    files:
      - policy.yaml=hwlab-v02.yaml
    options:
      # With a hash in the ConfigMap's name, each edit would restart the Pods instead of reloading the policy.
      disableNameSuffixHash: true
