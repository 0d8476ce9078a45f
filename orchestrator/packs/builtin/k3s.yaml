name: k3s
types:
  - groups: [helm.cattle.io]
    secretFields: [spec.valuesContent, spec.set]
