# What Unwind cannot infer about an in-house operator. Load it with `--packs config/packs`.
name: in-house-operator
types:
  - groups: [db.example.com]
    kinds: [Database]

    # A Database is gone before what it names. Vital: the Server cannot be deleted while a Database names it.
    needs:
      - {path: spec.serverName, kind: Server, group: db.example.com, strength: Vital}
      - {path: spec.credentialsSecretRef, kind: Secret}

    external:
      what: database
      namePath: status.id
      data: true # deleting it needs consent
      # The operator's own way to leave the database in place, and how to tell that it is set.
      orphan:
        patch: {spec: {reclaimPolicy: Retain}}
      survives:
        - when: [{path: spec.reclaimPolicy, equals: Retain}]

    # Kept whenever the database is kept or orphaned.
    connectionSecret: spec.writeSecretTo

    # Refused without --lift-protection. With it, the DELETE waits until the operator reports the change.
    protection:
      - {path: spec.deletionProtection, observed: status.deletionProtection}

    # A paused Database would never finish terminating, so the run is refused with this patch as the remedy.
    paused:
      - when: [{path: spec.paused, equals: true}]
        resume: {spec: {paused: false}}

# An existing convention that should count as `unwind.dev/policy: Retain`.
keep:
  - {key: example.com/do-not-delete, values: [true], where: [annotation, label]}
