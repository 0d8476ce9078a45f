# What a Cluster's finalizer takes needs code: see ../ecosystem/cluster_api.py.
name: cluster-api
types:
  - groups: [cluster.x-k8s.io, "*.cluster.x-k8s.io"]
    when: [{path: metadata.finalizers, exists: true}]
    paused:
      - when: [{path: 'metadata.annotations["cluster.x-k8s.io/paused"]', exists: true}]
        message: annotation cluster.x-k8s.io/paused, whatever its value, stops Cluster API from deleting it
        resume: {metadata: {annotations: {cluster.x-k8s.io/paused: null}}}

  - groups: [cluster.x-k8s.io]
    kinds: [Cluster]
    traits: [SelfOrdering]
    external: {what: cluster, data: true}
    paused:
      - when: [{path: spec.paused, equals: true}]
        message: spec.paused stops Cluster API from deleting it
        resume: {spec: {paused: false}}
    needs:
      # A webhook refuses to delete a class that is in use.
      - {path: spec.topology.classRef, kind: ClusterClass, group: cluster.x-k8s.io, strength: Vital}
      - path: spec.topology.class
        kind: ClusterClass
        group: cluster.x-k8s.io
        namespacePath: spec.topology.classNamespace
        strength: Vital

  - groups: [cluster.x-k8s.io]
    kinds: [Machine, MachinePool, MachineSet, MachineDeployment]
    traits: [SelfOrdering]
    external: {what: machine}

  - groups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    exceptKinds: ["*Template", "*Identity"]
    traits: [SelfOrdering]
    external: {what: cluster infrastructure}

  - groups: [infrastructure.cluster.x-k8s.io]
    kinds: ["*Bucket", "*Volume", "*Disk", "*Database"]
    external: {what: cloud storage, data: true}

  - groups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
    exceptKinds: ["*Template", "*Identity"]
    needs:
      - {path: spec.identityRef, kind: Secret, strength: Vital, deep: true}
      - {path: spec.credentialsRef, kind: Secret, strength: Vital, deep: true}

  - groups: [infrastructure.cluster.x-k8s.io]
    kinds: ["*Identity"]
    needs:
      - {path: spec.clientSecret, kind: Secret}
      - {path: spec.sourceIdentityRef, group: infrastructure.cluster.x-k8s.io, strength: Vital, deep: true}
