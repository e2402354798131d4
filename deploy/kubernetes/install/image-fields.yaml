# Lets the `images` of a kustomization reach MILLRACE_IMAGE too, so that stages run the server's own image.
images:
  - kind: StatefulSet
    path: spec/template/spec/containers[]/env[]/value
