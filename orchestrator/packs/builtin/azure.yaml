name: azure-service-operator
types:
  - groups: ["*.azure.com"]
    # AKS and Arc add-ons share the domain, and would ignore the operator's switch.
    exceptGroups: [acn.azure.com, "*.acn.azure.com", arc.azure.com, clusterconfig.azure.com, "*kubernetes.azure.com"]
    needs:
      - path: 'metadata.annotations["serviceoperator.azure.com/credential-from"]'
        default: aso-credential
        kind: Secret
        strength: Vital
    connectionSecret: "spec.operatorSpec.secrets[*]"
    external:
      what: Azure resource
      namePath: 'metadata.annotations["serviceoperator.azure.com/resource-id"]'
      data: true
      survives:
        - when:
            - {path: 'metadata.annotations["serviceoperator.azure.com/reconcile-policy"]', in: [skip, detach-on-delete]}
          message: its annotation serviceoperator.azure.com/reconcile-policy keeps it
      orphan:
        summary: annotate it serviceoperator.azure.com/reconcile-policy=detach-on-delete
        patch: {metadata: {annotations: {serviceoperator.azure.com/reconcile-policy: detach-on-delete}}}
    # By its azureName. Naming its owner needs code: see ../ecosystem/adopters.py.
    adopt: {}

  - groups: ["*.azure.com"]
    exceptGroups: [acn.azure.com, "*.acn.azure.com", arc.azure.com, clusterconfig.azure.com, "*kubernetes.azure.com"]
    connectionSecret: "spec.operatorSpec.secretExpressions[*]"

  - groups: [resources.azure.com]
    kinds: [ResourceGroup]
    external:
      warnings:
        - when: [{path: metadata.name, exists: true}]
          message: Azure deletes everything in a resource group, whether or not Kubernetes knows of it
