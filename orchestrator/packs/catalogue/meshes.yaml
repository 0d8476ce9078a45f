name: istio
source: github.com/istio/api
version: b8f8791d96 of 2026-07-21
types:
  - {groups: [networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io], harmless: true}
---
name: linkerd
source: github.com/linkerd/linkerd2
version: b24cd40598 of 2026-08-21
types:
  - {groups: [policy.linkerd.io], harmless: true}
  - {groups: [linkerd.io], kinds: [ServiceProfile], harmless: true}
