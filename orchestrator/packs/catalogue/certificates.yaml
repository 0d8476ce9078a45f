name: cert-manager
source: github.com/cert-manager/cert-manager
version: 2d0d7f7f74 of 2026-08-22
types:
  - {groups: [cert-manager.io], kinds: [Certificate, CertificateRequest, Issuer, ClusterIssuer], harmless: true}
  - {groups: [acme.cert-manager.io], kinds: [Order, Challenge], harmless: true}
  # Its finalizer removes a DNS record with the issuer's credentials.
  - groups: [acme.cert-manager.io]
    kinds: [Challenge]
    external: {what: challenge record}
    needs: [{path: spec.issuerRef, kind: Issuer, group: cert-manager.io}]
---
name: trust-manager
source: github.com/cert-manager/trust-manager
version: fc1b53ddc2 of 2026-08-22
types:
  - {groups: [trust.cert-manager.io], kinds: [Bundle], harmless: true}
