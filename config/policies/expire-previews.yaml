# Preview Namespaces go after three days. See what this would expire with: unwind expiries -f expire-previews.yaml
apiVersion: unwind.dev/v1alpha1
kind: DeletionPolicy
metadata:
  name: expire-previews
spec:
  rules:
    # To keep one longer: kubectl annotate namespace preview-42 unwind.dev/ttl=2w
    - name: previews
      match:
        types: [namespaces]
        names: ["preview-*"]
      expire:
        after: 3d
        notice: 2h
        withReleases: true # their Helm releases' ClusterRoles and other outside objects go too
        dependents: Delete # such as the webhook configuration that points at a Service inside
        deleteData: true # their volumes go too, unless a policy protects or keeps them

    # With no `after`, only what is annotated with a date expires. One that holds data blocks until someone consents.
    - name: experiments
      match:
        types: [deployments.apps, statefulsets.apps]
        namespaces: [sandbox]
      expire:
        notice: 30m
