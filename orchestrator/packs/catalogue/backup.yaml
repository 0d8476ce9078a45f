name: velero
source: github.com/vmware-tanzu/velero
version: d30d389b56 of 2026-05-20
types:
  # Only a DeleteBackupRequest erases a backup. Deleting the Backup object leaves it in its bucket.
  - groups: [velero.io]
    kinds: [Backup, Restore, Schedule, BackupStorageLocation, VolumeSnapshotLocation, BackupRepository]
    harmless: true
  # A new Backup fails if the bucket has its name, and Velero's own sync brings the object back from there.
  - groups: [velero.io]
    kinds: [Backup]
    finished: [{when: [{path: status.phase, exists: true}, {path: status.phase, notIn: [New]}]}]
  - groups: [""]
    kinds: [Secret]
    when: [{path: metadata.name, equals: velero-repo-credentials}]
    external: {what: key to the backup repositories, data: true}
---
name: k8up
source: github.com/k8up-io/k8up
version: 80a2ae8c41 of 2026-06-29
types:
  - {groups: [k8up.io], kinds: [Schedule, Backup, Check, Prune, Restore, Archive, PreBackupPod], harmless: true}
  - groups: [k8up.io]
    kinds: [Backup, Check, Prune, Archive]
    finished:
      - when: [{path: "status.conditions[type=Completed].status", equals: "True"}]
      - when: [{path: status.finished, equals: true}]
