name: config-connector
types:
  - groups: ["*.cnrm.cloud.google.com"]
    exceptGroups: [core.cnrm.cloud.google.com, "*.core.cnrm.cloud.google.com"]
    # By its name or its resourceID, which needs code: see ../ecosystem/adopters.py.
    adopt: {}
    external:
      what: Google Cloud resource
      data: true
      survives:
        - when: [{path: 'metadata.annotations["cnrm.cloud.google.com/deletion-policy"]', equals: abandon}]
          message: its annotation cnrm.cloud.google.com/deletion-policy is abandon
      orphan:
        summary: annotate it cnrm.cloud.google.com/deletion-policy=abandon
        patch: {metadata: {annotations: {cnrm.cloud.google.com/deletion-policy: abandon}}}
      warnings:
        - when: [{path: 'metadata.annotations["cnrm.cloud.google.com/force-destroy"]', equals: true}]
          message: every object in it goes too, by annotation cnrm.cloud.google.com/force-destroy
        - when: [{path: 'metadata.annotations["cnrm.cloud.google.com/delete-contents-on-destroy"]', equals: true}]
          message: every table in it goes too, by annotation cnrm.cloud.google.com/delete-contents-on-destroy

  # One of the two controllers for a secret's version ignores this field. Both read the annotation.
  - groups: ["*.cnrm.cloud.google.com"]
    exceptGroups: [core.cnrm.cloud.google.com, "*.core.cnrm.cloud.google.com"]
    exceptKinds: [SecretManagerSecretVersion]
    external:
      survives:
        - when: [{path: spec.deletionPolicy, equals: ABANDON}]
          message: its spec.deletionPolicy is ABANDON

  - groups: [sql.cnrm.cloud.google.com]
    kinds: [SQLInstance]
    protection:
      - path: spec.settings.deletionProtectionEnabled
        until: &applied
          - {path: status.observedGeneration, changed: true}
          - {path: "status.conditions[type=Ready].status", equals: "True"}
        timeout: 10m

  # BigtableInstance has this field too, but it is deprecated and does nothing.
  - groups: [compute.cnrm.cloud.google.com, bigtable.cnrm.cloud.google.com]
    kinds: [ComputeInstance, Bigtable*View]
    protection:
      - {path: spec.deletionProtection, until: *applied}

  - groups: [bigtable.cnrm.cloud.google.com]
    kinds: [BigtableTable]
    protection:
      - {path: spec.deletionProtection, enabled: [PROTECTED], disabled: UNPROTECTED, until: *applied}

  - groups: [redis.cnrm.cloud.google.com, memorystore.cnrm.cloud.google.com]
    kinds: [RedisCluster, MemorystoreInstance]
    protection:
      - {path: spec.deletionProtectionEnabled, until: *applied, timeout: 10m}

  - groups: [firestore.cnrm.cloud.google.com]
    kinds: [FirestoreDatabase]
    protection:
      - path: spec.deleteProtectionState
        enabled: [DELETE_PROTECTION_ENABLED]
        disabled: DELETE_PROTECTION_DISABLED
        until: *applied

  - groups: [spanner.cnrm.cloud.google.com]
    kinds: [SpannerDatabase]
    protection:
      - {path: spec.enableDropProtection, until: *applied}
