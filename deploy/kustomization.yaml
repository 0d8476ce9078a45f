# kubectl apply -k deploy. To uninstall, follow docs/guides/run-the-daemon.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - crds/deletionpolicies.yaml
  - crds/remnants.yaml
  - crds/remoteclusters.yaml
  - crds/teardownrequests.yaml
  - crds/teardowns.yaml
  - manifests/unwind.yaml

# No image is published. Build the Dockerfile, push it, and name it here or in an overlay.
images:
  - name: unwind
    newName: unwind

# `kubectl delete -k deploy` would erase every Remnant and policy with the CRDs, and leave the guard standing with no
# daemon. With this annotation the guard refuses it.
transformers:
  - |
    apiVersion: builtin
    kind: AnnotationsTransformer
    metadata: {name: protect}
    annotations: {unwind.dev/policy: Protect}
    fieldSpecs:
      - {path: metadata/annotations, create: true}
