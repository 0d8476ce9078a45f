name: fault-campaign
types:
  - groups: [faults.example.com]
    kinds: [Database]
    needs:
      - {path: spec.serverRef, kind: Widget, group: faults.example.com, strength: Vital, encloses: true}
    external:
      what: database
      data: true
      orphan:
        patch: {spec: {reclaimPolicy: Retain}}
      survives:
        - when: [{path: spec.reclaimPolicy, equals: Retain}]
    connectionSecret: spec.writeSecretTo
    protection:
      - {path: spec.deletionProtection}
