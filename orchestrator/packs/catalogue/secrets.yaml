name: external-secrets
source: github.com/external-secrets/external-secrets
version: cc5bfbc223 of 2026-08-08
types:
  - groups: [external-secrets.io]
    kinds: [ExternalSecret, ClusterExternalSecret, SecretStore, ClusterSecretStore]
    harmless: true
  - groups: [external-secrets.io]
    kinds: [PushSecret]
    external:
      what: secret at the provider
      data: true
      survives: [{when: [{path: spec.deletionPolicy, notIn: [Delete]}]}]
      orphan: {patch: {spec: {deletionPolicy: None}}}
  - groups: [external-secrets.io]
    kinds: [PushSecret]
    when: [{path: spec.deletionPolicy, equals: Delete}]
    needs: [{path: spec.secretStoreRefs, kind: SecretStore, group: external-secrets.io, strength: Vital}]
  - groups: [external-secrets.io]
    kinds: [ClusterPushSecret]
    when: [{path: spec.pushSecretSpec.deletionPolicy, equals: Delete}]
    external: {what: secret at the provider, data: true}
---
name: sealed-secrets
source: github.com/bitnami-labs/sealed-secrets
version: 86671a8851 of 2026-04-22
types:
  - {groups: [bitnami.com], kinds: [SealedSecret], harmless: true}
  - groups: [""]
    kinds: [Secret]
    when: [{path: 'metadata.labels["sealedsecrets.bitnami.com/sealed-secrets-key"]', exists: true}]
    external: {what: key to the SealedSecrets, data: true}
---
name: vault-secrets
source: github.com/hashicorp/vault-secrets-operator
version: 9b840a5a0c of 2026-06-30
types:
  - groups: [secrets.hashicorp.com]
    kinds: [VaultStaticSecret, VaultDynamicSecret, VaultPKISecret, VaultAuth, VaultConnection]
    harmless: true
  # Their finalizers log in to revoke a lease or a certificate.
  - groups: [secrets.hashicorp.com]
    kinds: [VaultDynamicSecret, VaultPKISecret]
    external: {what: lease or certificate}
    needs: [{path: spec.vaultAuthRef, kind: VaultAuth, group: secrets.hashicorp.com}]
  - groups: [secrets.hashicorp.com]
    kinds: [VaultAuth]
    needs: [{path: spec.vaultConnectionRef, kind: VaultConnection, group: secrets.hashicorp.com}]
  # An empty reference means the one called default in the operator's namespace, which has one of two usual names.
  - groups: [secrets.hashicorp.com]
    kinds: [VaultDynamicSecret, VaultPKISecret]
    when: [{path: spec.vaultAuthRef, exists: false}]
    needs:
      - &auth {path: spec.vaultAuthRef, kind: VaultAuth, group: secrets.hashicorp.com, default: vault-secrets-operator/default}
      - {<<: *auth, default: vault-secrets-operator-system/default}
  - groups: [secrets.hashicorp.com]
    kinds: [VaultAuth]
    when: [{path: spec.vaultConnectionRef, exists: false}]
    needs: [{path: spec.vaultConnectionRef, kind: VaultConnection, group: secrets.hashicorp.com, default: default}]
---
name: secretgen-controller
source: github.com/carvel-dev/secretgen-controller
version: e28a24356e of 2024-02-07
types:
  # The controller deletes the imported copy as soon as the export or the original is gone.
  - groups: [secretgen.carvel.dev]
    kinds: [SecretImport]
    needs:
      - {path: metadata.name, namespacePath: spec.fromNamespace, kind: Secret, strength: Vital}
      - path: metadata.name
        namespacePath: spec.fromNamespace
        kind: SecretExport
        group: secretgen.carvel.dev
        strength: Vital
