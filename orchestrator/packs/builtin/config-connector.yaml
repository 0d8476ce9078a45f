name: config-connector
types:
  - groups: ["*.cnrm.cloud.google.com"]
    exceptGroups: [core.cnrm.cloud.google.com, "*.core.cnrm.cloud.google.com"]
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

  - groups: [sql.cnrm.cloud.google.com]
    kinds: [SQLInstance]
    protection:
      - path: spec.settings.deletionProtectionEnabled
        until: &applied
          - {path: status.observedGeneration, changed: true}
          - {path: "status.conditions[type=Ready].status", equals: "True"}
        timeout: 10m

  - groups: [compute.cnrm.cloud.google.com, bigtable.cnrm.cloud.google.com]
    kinds: [ComputeInstance, BigtableInstance]
    protection:
      - {path: spec.deletionProtection, until: *applied}

  - groups: [bigtable.cnrm.cloud.google.com]
    kinds: [BigtableTable]
    protection:
      - {path: spec.deletionProtection, enabled: [PROTECTED], disabled: UNPROTECTED, until: *applied}
