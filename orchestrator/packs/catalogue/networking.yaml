name: external-dns
source: github.com/kubernetes-sigs/external-dns
version: 2bf1bf8af2 of 2026-08-22
types:
  # It sets no finalizer, and by default makes one pass a minute.
  - groups: [networking.k8s.io, gateway.networking.k8s.io, externaldns.k8s.io]
    kinds: [Ingress, HTTPRoute, GRPCRoute, TLSRoute, DNSEndpoint]
    settle: &pass {controller: external-dns, time: 70s}
  - groups: [""]
    kinds: [Service]
    when: [{path: 'metadata.annotations["external-dns.kubernetes.io/hostname"]', exists: true}]
    settle: *pass
  - groups: [""]
    kinds: [Service]
    when: [{path: 'metadata.annotations["external-dns.alpha.kubernetes.io/hostname"]', exists: true}]
    settle: *pass
  - {groups: [externaldns.k8s.io], kinds: [DNSEndpoint], harmless: true}
---
name: gateway-api
source: github.com/kubernetes-sigs/gateway-api
version: 4564255ac2 of 2026-08-21
types:
  - groups: [gateway.networking.k8s.io]
    kinds: [GatewayClass, Gateway, HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute, ReferenceGrant]
    harmless: true
  - groups: [gateway.networking.k8s.io]
    kinds: [Gateway]
    when: [{path: metadata.finalizers, exists: true}]
    external: {what: load balancer}
    needs: [{path: spec.gatewayClassName, kind: GatewayClass, group: gateway.networking.k8s.io, strength: Vital}]
  # A controller's finalizer on a route releases something outside, such as a rule on a load balancer.
  - groups: [gateway.networking.k8s.io]
    kinds: ["*Route"]
    when: [{path: metadata.finalizers, exists: true}]
    external: {what: route}
---
name: aws-load-balancer
source: github.com/kubernetes-sigs/aws-load-balancer-controller
version: 225f445688 of 2026-08-17
types:
  - {groups: [elbv2.k8s.aws], kinds: [TargetGroupBinding, IngressClassParams], harmless: true}
  - groups: [elbv2.k8s.aws]
    kinds: [TargetGroupBinding]
    external: {what: registered targets}
---
name: metallb
source: github.com/metallb/metallb
version: 7938d3f89b of 2026-07-19
types:
  - groups: [metallb.io]
    kinds: [IPAddressPool, L2Advertisement, BGPAdvertisement, BGPPeer, BFDProfile, Community]
    harmless: true
