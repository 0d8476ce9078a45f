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

  - groups: [gateway.networking.k8s.io]
    kinds: [Gateway]
    needs:
      # A class's finalizer waits for its Gateways.
      - {path: spec.gatewayClassName, kind: GatewayClass, group: gateway.networking.k8s.io, strength: Vital}
      - {path: "spec.listeners[*].tls.certificateRefs[*]", kind: Secret}

  - groups: [""]
    kinds: [Pod]
    needs:
      - {path: "spec.resourceClaims[*].resourceClaimName", kind: ResourceClaim, group: resource.k8s.io, strength: Vital,
         enforced: true}
      - {path: "spec.volumes[*].azureFile.secretName", kind: Secret}

  - groups: [""]
    kinds: [PersistentVolumeClaim, PersistentVolume]
    needs:
      # The class's finalizer waits for both.
      - {path: spec.volumeAttributesClassName, kind: VolumeAttributesClass, group: storage.k8s.io, strength: Vital,
         enforced: true}
      - {path: spec.azureFile.secretName, kind: Secret, namespacePath: spec.azureFile.secretNamespace}

  # A new one would take new snapshots, of whatever the volumes hold by then.
  - groups: [groupsnapshot.storage.k8s.io]
    kinds: [VolumeGroupSnapshot]
    finished: [{when: [{path: status.boundVolumeGroupSnapshotContentName, exists: true}]}]
