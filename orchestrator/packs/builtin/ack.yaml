# References between resources need code: see ../ecosystem/references.py.
name: ack
keep:
  # A controller with its ReadOnlyResources gate off ignores this, so the retain switch is written as well.
  - {key: services.k8s.aws/read-only, values: ["true"], ignoreCase: true, policy: Orphan}
types:
  - groups: ["*.services.k8s.aws"]
    external:
      what: AWS resource
      namePath: status.ackResourceMetadata.arn
      data: true
      survives:
        # The controller deletes on exactly `delete`, and retains on any other value.
        - when:
            - {path: &policy 'metadata.annotations["services.k8s.aws/deletion-policy"]', exists: true}
            - {path: *policy, notIn: [delete]}
          message: its annotation services.k8s.aws/deletion-policy retains it
      orphan:
        summary: annotate it services.k8s.aws/deletion-policy=retain
        patch: {metadata: {annotations: {services.k8s.aws/deletion-policy: retain}}}
    # With this policy it never creates. Its identifiers need code: see ../ecosystem/adopters.py.
    adopt:
      patch: {metadata: {annotations: {services.k8s.aws/adoption-policy: adopt}}}
      copy: [{from: status.ackResourceMetadata.region, to: 'metadata.annotations["services.k8s.aws/region"]'}]

  - groups: [rds.services.k8s.aws, documentdb.services.k8s.aws]
    kinds: [DBInstance, DBCluster]
    needs:
      - {path: spec.masterUserPassword, kind: Secret}

  - groups: [rds.services.k8s.aws, documentdb.services.k8s.aws]
    kinds: [DBCluster, GlobalCluster]
    protection: &protection
      # Status does not report the flag, but each reconcile writes this condition afresh.
      - path: spec.deletionProtection
        until:
          - {path: "status.conditions[type=ACK.ResourceSynced].lastTransitionTime", changed: true}
          - {path: "status.conditions[type=ACK.ResourceSynced].status", equals: "True"}
        timeout: 10m

  - groups: [rds.services.k8s.aws]
    kinds: [DBCluster]
    external: &snapshot
      warnings:
        - when:
            - path: 'metadata.annotations["rds.services.k8s.aws/skip-final-snapshot"]'
              notIn: ["false", "False", "FALSE", f, F, "0"]
          message: no final snapshot will be taken, as annotation rds.services.k8s.aws/skip-final-snapshot is not "false"

  # A cluster's member has neither protection nor snapshots of its own.
  - groups: [rds.services.k8s.aws]
    kinds: [DBInstance]
    when: [{path: spec.dbClusterIdentifier, exists: false}]
    protection: *protection
    external: *snapshot

  - groups: [dynamodb.services.k8s.aws]
    kinds: [Table]
    protection:
      - path: spec.deletionProtectionEnabled
        until:
          - {path: "status.conditions[type=ACK.ResourceSynced].lastTransitionTime", changed: true}
          - {path: "status.conditions[type=ACK.ResourceSynced].status", equals: "True"}

  - groups: [services.k8s.aws]
    kinds: [FieldExport]
    needs:
      - {path: spec.from.resource}
