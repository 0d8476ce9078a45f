# Pods, volumes, RBAC, Services and webhooks need code: see ../kubernetes/.
name: kubernetes
types:
  - groups: [""]
    kinds: [Secret]
    traits: [Credentials]

  - groups: [networking.k8s.io]
    kinds: [Ingress]
    needs:
      - {path: "spec.rules[*].http.paths[*].backend.service.name", kind: Service}
      - {path: spec.defaultBackend.service.name, kind: Service}
      - {path: "spec.tls[*].secretName", kind: Secret}
      - {path: spec.ingressClassName, kind: IngressClass, group: networking.k8s.io}

  - groups: [networking.k8s.io]
    kinds: [IngressClass]
    needs:
      - {path: spec.parameters}
