# An Application's resources and their waves need code: see argo.py and argo_waves.py in ../ecosystem.
name: argo-cd
vocabulary:
  deployers: [argocd-.*]
  trackingKeys: [argocd\.argoproj\.io/tracking-id]
  words:
    notStates: [argo cd project$]
    sharedLabels: [argocd argoproj io]

keep:
  - key: argocd.argoproj.io/sync-options
    values: [Delete=false, Prune=false, Prune=confirm]
    separator: ","
    trim: true

types:
  - groups: [argoproj.io]
    kinds: [Application]
    needs:
      - path: spec.project
        kind: AppProject
        group: argoproj.io
        namespacePath: status.controllerNamespace
        strength: Vital
    paused:
      - when:
          - path: 'metadata.annotations["argocd.argoproj.io/skip-reconcile"]'
            in: ["true", "True", "TRUE", t, T, "1"]
          - {path: metadata.finalizers, exists: true}
        message: annotation argocd.argoproj.io/skip-reconcile stops Argo CD from clearing its finalizer
        resume: {metadata: {annotations: {argocd.argoproj.io/skip-reconcile: null}}}
    pause:
      summary: switch off its automated sync
      patch: {spec: {syncPolicy: {automated: null}}}

  # Their finalizers only wait for Applications.
  - groups: [argoproj.io]
    kinds: [AppProject, ApplicationSet]
    harmless: true

  - groups: [argoproj.io]
    kinds: [Application]
    secretFields:
      - spec.source.helm.values
      - spec.source.helm.valuesObject
      - spec.source.helm.parameters
      - spec.sources[*].helm.values
      - spec.sources[*].helm.valuesObject
      - spec.sources[*].helm.parameters
    suspend: {spec: {syncPolicy: {automated: null}}}
    # It finds its resources by their tracking label or annotation.
    adopt: {}

  - groups: [argoproj.io]
    kinds: [ApplicationSet]
    secretFields:
      - spec.template.spec.source.helm.values
      - spec.template.spec.source.helm.valuesObject
      - spec.template.spec.source.helm.parameters
      - spec.template.spec.sources[*].helm.values
      - spec.template.spec.sources[*].helm.valuesObject
      - spec.template.spec.sources[*].helm.parameters
    suspend: {spec: {template: {spec: {syncPolicy: {automated: null}}}}}
