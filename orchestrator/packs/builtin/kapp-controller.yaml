# What an App has applied needs code: see ../ecosystem/kapp.py.
name: kapp-controller
vocabulary:
  deployers: [kapp]

types:
  - groups: [kappctrl.k14s.io, packaging.carvel.dev]
    kinds: [App, PackageInstall]
    needs:
      - {path: spec.serviceAccountName, kind: ServiceAccount, strength: Vital, deep: true}
    pause:
      patch: {spec: {paused: true}}

  - groups: [kappctrl.k14s.io]
    kinds: [App]
    detach:
      summary: set spec.noopDelete, so that it deletes nothing itself
      patch: {spec: {noopDelete: true}}
