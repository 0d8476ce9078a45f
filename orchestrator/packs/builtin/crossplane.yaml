# Protection and warnings by kind. What all managed resources share needs code: see ../ecosystem/managed.py.
name: crossplane
vocabulary:
  trackingKeys: ['crossplane\.io/(composite|claim-name(space)?|composition-resource-name)']

types:
  - groups: [rds.aws.*upbound.io, docdb.aws.*upbound.io, neptune.aws.*upbound.io, eks.aws.*upbound.io]
    kinds: [Instance, Cluster, GlobalCluster]
    protection: &protection
      - {path: spec.forProvider.deletionProtection, observed: status.atProvider.deletionProtection, timeout: 10m}

  - groups: [rds.aws.*upbound.io, docdb.aws.*upbound.io, neptune.aws.*upbound.io]
    kinds: [Instance, Cluster]
    external:
      warnings:
        - when: [{path: spec.forProvider.skipFinalSnapshot, equals: true}]
          message: no final snapshot will be taken, as spec.forProvider.skipFinalSnapshot is true
        - when:
            - {path: spec.forProvider.skipFinalSnapshot, notIn: [true]}
            - {path: spec.forProvider.finalSnapshotIdentifier, exists: false}
          message: >-
            no final snapshot is named, so the provider may refuse to delete it:
            set spec.forProvider.finalSnapshotIdentifier or skipFinalSnapshot first

  - groups: [dynamodb.aws.*upbound.io]
    kinds: [Table, TableReplica]
    protection:
      - {path: spec.forProvider.deletionProtectionEnabled, observed: status.atProvider.deletionProtectionEnabled}

  - groups: [elbv2.aws.*upbound.io]
    kinds: [LB]
    protection:
      - {path: spec.forProvider.enableDeletionProtection, observed: status.atProvider.enableDeletionProtection}

  - groups: [ec2.aws.*upbound.io]
    kinds: [Instance]
    protection:
      - {path: spec.forProvider.disableApiTermination, observed: status.atProvider.disableApiTermination}

  - groups: [cognitoidp.aws.*upbound.io]
    kinds: [UserPool]
    protection:
      - path: spec.forProvider.deletionProtection
        observed: status.atProvider.deletionProtection
        enabled: [ACTIVE]
        disabled: INACTIVE

  - groups: [s3.aws.*upbound.io, storage.gcp.*upbound.io]
    kinds: [Bucket]
    external:
      warnings:
        - when: [{path: spec.forProvider.forceDestroy, equals: true}]
          message: every object in it goes too, as spec.forProvider.forceDestroy is true

  - groups: [ecr.aws.*upbound.io]
    kinds: [Repository]
    external:
      warnings:
        - when: [{path: spec.forProvider.forceDelete, equals: true}]
          message: every image in it goes too, as spec.forProvider.forceDelete is true

  - groups: [database.aws.crossplane.io]
    kinds: [RDSInstance]
    protection:
      - path: spec.forProvider.deletionProtection
        until:
          - {path: "status.conditions[type=Synced].observedGeneration", changed: true}
          - {path: "status.conditions[type=Synced].status", equals: "True"}
        timeout: 10m
    external:
      warnings:
        - when: [{path: spec.forProvider.skipFinalSnapshotBeforeDeletion, equals: true}]
          message: no final snapshot will be taken, as spec.forProvider.skipFinalSnapshotBeforeDeletion is true

  - groups: [sql.gcp.*upbound.io, container.gcp.*upbound.io, bigquery.gcp.*upbound.io, spanner.gcp.*upbound.io]
    kinds: [DatabaseInstance, Cluster, Table, Database]
    protection: *protection

  - groups: [sql.gcp.*upbound.io]
    kinds: [DatabaseInstance]
    protection:
      - path: spec.forProvider.settings.deletionProtectionEnabled
        observed: status.atProvider.settings.deletionProtectionEnabled
        timeout: 10m

  - groups: [helm.crossplane.io, helm.m.crossplane.io]
    kinds: [Release]
    needs:
      - {path: "spec.forProvider.valuesFrom[*].secretKeyRef", kind: Secret}
      - {path: "spec.forProvider.valuesFrom[*].configMapKeyRef", kind: ConfigMap}
      - {path: "spec.forProvider.set[*].valueFrom.secretKeyRef", kind: Secret}
      - {path: "spec.forProvider.set[*].valueFrom.configMapKeyRef", kind: ConfigMap}

  - categories: [composite]
    needs:
      - {path: spec.compositionRef, kind: Composition, group: apiextensions.crossplane.io}
      - {path: spec.crossplane.compositionRef, kind: Composition, group: apiextensions.crossplane.io}
    # A live composite links its children again as fast as they are unlinked.
    pause:
      summary: annotate it crossplane.io/paused=true
      patch: {metadata: {annotations: {crossplane.io/paused: "true"}}}

  # A managed resource adopts by annotation crossplane.io/external-name, which its manifest keeps.
  - categories: [managed]
    adopt: {}
  - categories: [crossplane]
    suspend: &paused {metadata: {annotations: {crossplane.io/paused: "true"}}}
  - groups: ["*.crossplane.io"]
    suspend: *paused
  - groups: [helm.crossplane.io, helm.m.crossplane.io]
    kinds: [Release]
    secretFields: [spec.forProvider.values, spec.forProvider.set]
