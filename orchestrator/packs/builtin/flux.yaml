# Inventories, dependsOn and kubeconfigs need code: see ../ecosystem/flux.py.
name: flux
vocabulary:
  deployers: ["(gotk-)?(kustomize|helm)-controller"]
  trackingKeys: ['kustomize\.toolkit\.fluxcd\.io/name(space)?']
  words:
    sharedLabels: [toolkit fluxcd io]

types:
  - groups: [kustomize.toolkit.fluxcd.io]
    kinds: [Kustomization]
    needs:
      # Without the account, the finalizer gives up and leaves everything behind.
      - &account {path: spec.serviceAccountName, kind: ServiceAccount, strength: Vital, deep: true}
      - &remote {path: spec.kubeConfig.configMapRef, kind: ConfigMap, strength: Vital}
      - {path: spec.sourceRef, group: source.toolkit.fluxcd.io}
      - {path: spec.decryption.secretRef, kind: Secret}
      - {path: "spec.postBuild.substituteFrom[*]"}
    pause: &suspend
      patch: {spec: {suspend: true}}
    # Unlike spec.deletionPolicy, every version has this field, and a parent Kustomization does not set it back.
    detach:
      summary: suspend it, so that it prunes nothing itself
      patch: {spec: {suspend: true}}

  - groups: [helm.toolkit.fluxcd.io]
    kinds: [HelmRelease]
    needs:
      - *account
      - *remote
      - {path: spec.chart.spec.sourceRef, group: source.toolkit.fluxcd.io}
      - {path: spec.chartRef, group: source.toolkit.fluxcd.io}
      - {path: "spec.valuesFrom[*]"}
    pause: *suspend
    detach:
      summary: suspend it, so that it uninstalls nothing itself (the chart's delete hooks do not run)
      patch: {spec: {suspend: true}}

  - groups: [source.toolkit.fluxcd.io]
    harmless: true
    needs:
      - {path: spec.secretRef, kind: Secret}
      - {path: spec.sourceRef, group: source.toolkit.fluxcd.io}

  # Their finalizers hold nothing outside the cluster.
  - groups: [notification.toolkit.fluxcd.io, image.toolkit.fluxcd.io]
    harmless: true

  - groups: ["*.toolkit.fluxcd.io"]
    suspend: {spec: {suspend: true}}
  # Both apply over whatever they find.
  - groups: [kustomize.toolkit.fluxcd.io]
    kinds: [Kustomization]
    secretFields: [spec.postBuild.substitute, spec.patches]
    adopt: {}
  - groups: [helm.toolkit.fluxcd.io]
    kinds: [HelmRelease]
    secretFields: [spec.values, spec.postRenderers]
    adopt: {}
