name: olm
source: github.com/operator-framework/operator-lifecycle-manager
version: 992bb09774 of 2026-08-19
types:
  - groups: [operators.coreos.com]
    kinds: [ClusterServiceVersion]
    harmless: true
    erases:
      - kinds:
          - ClusterRole.rbac.authorization.k8s.io
          - ClusterRoleBinding.rbac.authorization.k8s.io
          - MutatingWebhookConfiguration.admissionregistration.k8s.io
          - ValidatingWebhookConfiguration.admissionregistration.k8s.io
          - APIService.apiregistration.k8s.io
        clusterScoped: true
        labels: {olm.owner: "{name}", olm.owner.namespace: "{namespace}", olm.owner.kind: ClusterServiceVersion}
