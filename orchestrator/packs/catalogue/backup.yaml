name: velero
source: github.com/vmware-tanzu/velero
version: d30d389b56 of 2026-05-20
types:
  # Only a DeleteBackupRequest erases a backup. Deleting the Backup object leaves it in its bucket.
  - groups: [velero.io]
    kinds: [Backup, Restore, Schedule, BackupStorageLocation, VolumeSnapshotLocation, BackupRepository]
    harmless: true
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
