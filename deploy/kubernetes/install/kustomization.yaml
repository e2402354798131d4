# Installs the server. It needs the Secret "millrace" as well: see docs/deployment/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: millrace
resources:
  - namespace.yaml
  - rbac.yaml
  - server.yaml
configurations:
  - image-fields.yaml
