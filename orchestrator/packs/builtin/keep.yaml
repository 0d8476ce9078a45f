# Each marker is matched as loosely as any version of its tool matches it.
name: keep-markers
keep:
  - {key: helm.sh/resource-policy, values: [keep], trim: true, ignoreCase: true}

  - {key: kustomize.toolkit.fluxcd.io/prune, values: [disabled], where: [annotation, label], ignoreCase: true}
  - {key: kustomize.toolkit.fluxcd.io/reconcile, values: [disabled], where: [annotation, label], ignoreCase: true}
  - {key: kustomize.toolkit.fluxcd.io/ssa, values: [Ignore], where: [annotation, label], ignoreCase: true}

  - {key: kapp.k14s.io/delete-strategy, values: [orphan]}

  - {key: cli-utils.sigs.k8s.io/on-remove, values: [keep]}
  - {key: client.lifecycle.config.k8s.io/deletion, values: [detach]}

  - {key: skaffold.dev/cleanup, values: ["false"], where: [label]}
