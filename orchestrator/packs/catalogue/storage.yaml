name: longhorn
source: github.com/longhorn/longhorn-manager
version: 5ddaa369fa of 2026-08-21
types:
  # Deleting a Volume erases its replicas, whatever the reclaim policy of its PersistentVolume.
  - groups: [longhorn.io]
    kinds: [Volume, Replica, Snapshot, BackingImage, Orphan]
    external: {what: Longhorn storage, data: true}
  - groups: [""]
    kinds: [PersistentVolume]
    when: [{path: spec.csi.driver, equals: driver.longhorn.io}]
    needs:
      - {path: spec.csi.volumeHandle, kind: Volume, group: longhorn.io, namespace: longhorn-system, strength: Vital,
         encloses: true}
  - groups: [longhorn.io]
    kinds: [Backup, BackupVolume, BackupBackingImage, SystemBackup]
    external: {what: remote backup, data: true}
  - groups: [longhorn.io]
    kinds: [Backup]
    # Deleting a BackupVolume erases all its backups, whatever their own labels say.
    needs:
      - {path: "metadata.ownerReferences[kind=BackupVolume]", strength: Hint, encloses: true}
      - {path: metadata.labels.backup-volume, kind: BackupVolume, group: longhorn.io, strength: Hint, encloses: true}
  # An older Longhorn ignores this label, and erases the backup. So it counts only beside a mark that v1.8.0 added.
  - groups: [longhorn.io]
    kinds: [Backup, BackupVolume, BackupBackingImage]
    when: [{path: metadata.labels.backup-target, exists: true}]
    external: &labelled
      survives: [{when: [{path: 'metadata.labels["longhorn.io/delete-custom-resource-only"]', exists: true}]}]
      orphan: {patch: {metadata: {labels: {longhorn.io/delete-custom-resource-only: "true"}}}}
  - groups: [longhorn.io]
    kinds: [SystemBackup]
    when: [{path: "metadata.ownerReferences[kind=BackupTarget]", exists: true}]
    external: *labelled
  - {groups: [longhorn.io], kinds: [BackupTarget], harmless: true, traits: [OrphansParts, SelfOrdering]}
  - {groups: [longhorn.io], kinds: [Setting, RecurringJob, SupportBundle], harmless: true}
  - {groups: [longhorn.io], kinds: [Setting], traits: [Undeletable]}
  - {groups: [longhorn.io], kinds: [BackupTarget], when: [{path: metadata.name, equals: default}], traits: [Undeletable]}
---
name: rook
source: github.com/rook/rook
version: d0c3b9ce6d of 2026-08-21
types:
  - groups: [ceph.rook.io]
    kinds: [CephCluster, CephBlockPool, CephBlockPoolRadosNamespace, CephFilesystem, CephFilesystemSubVolumeGroup,
            CephObjectStore, CephObjectZone]
    external: {what: Ceph storage, data: true}
  - groups: [ceph.rook.io]
    kinds: [CephFilesystem]
    external:
      survives: [{when: [{path: spec.preserveFilesystemOnDelete, equals: true}]}]
      orphan: {patch: {spec: {preserveFilesystemOnDelete: true}}}
  # A CephObjectStore has this field too, but loses its realm regardless.
  - groups: [ceph.rook.io]
    kinds: [CephObjectZone]
    external:
      survives: [{when: [{path: spec.preservePoolsOnDelete, equals: true}]}]
      orphan: {patch: {spec: {preservePoolsOnDelete: true}}}
  - groups: [ceph.rook.io]
    kinds: [CephFilesystemSubVolumeGroup]
    needs: [{path: spec.filesystemName, kind: CephFilesystem, group: ceph.rook.io, strength: Vital, encloses: true}]
  - groups: [ceph.rook.io]
    kinds: [CephBlockPoolRadosNamespace]
    needs: [{path: spec.blockPoolName, kind: CephBlockPool, group: ceph.rook.io, strength: Vital, encloses: true}]
  - groups: [ceph.rook.io]
    kinds: [CephObjectStoreUser]
    needs: [{path: spec.store, kind: CephObjectStore, group: ceph.rook.io, strength: Vital}]
  # Rook gives its volumes the namespace of their CephCluster as the cluster's ID.
  - groups: [""]
    kinds: [PersistentVolume]
    when: [{path: &cluster spec.csi.volumeAttributes.clusterID, exists: true}]
    needs:
      - {path: spec.csi.volumeAttributes.pool, namespacePath: *cluster, kind: CephBlockPool, group: ceph.rook.io,
         strength: Vital, encloses: true}
      - {path: spec.csi.volumeAttributes.fsName, namespacePath: *cluster, kind: CephFilesystem, group: ceph.rook.io,
         strength: Vital, encloses: true}
  - groups: [objectbucket.io]
    external: {what: bucket, data: true}
---
name: minio
source: github.com/minio/operator
version: 0ee2c25467 of 2025-10-03
types:
  - groups: [minio.min.io]
    kinds: [Tenant]
    external: {what: object store, data: true}
  - {groups: [sts.min.io], kinds: [PolicyBinding], harmless: true}
