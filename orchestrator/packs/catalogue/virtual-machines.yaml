name: kubevirt
source: github.com/kubevirt/kubevirt
version: d923fdb815 of 2026-08-22
types:
  - groups: [kubevirt.io]
    kinds: [VirtualMachine]
    when: [{path: "spec.dataVolumeTemplates[*]", exists: true}]
    external: {what: disks of a virtual machine, data: true}
  - groups: [kubevirt.io]
    kinds: [VirtualMachine]
    traits: [Workload]
    needs:
      - {path: "spec.template.spec.volumes[*].persistentVolumeClaim.claimName", kind: PersistentVolumeClaim, strength: Vital}
      - {path: "spec.template.spec.volumes[*].dataVolume.name", kind: DataVolume, group: cdi.kubevirt.io, strength: Vital}
  # Uninstalling removes the CRDs, and so every virtual machine.
  - {groups: [kubevirt.io], kinds: [KubeVirt], external: {what: every virtual machine, data: true}}
---
name: cdi
source: github.com/kubevirt/containerized-data-importer
version: c07cdb6fbd of 2026-08-20
types:
  - {groups: [cdi.kubevirt.io], kinds: [DataVolume], external: {what: disk, data: true}}
  - {groups: [cdi.kubevirt.io], kinds: [CDI], external: {what: every DataVolume, data: true}}
  - {groups: [cdi.kubevirt.io], kinds: [StorageProfile, CDIConfig, DataSource], harmless: true}
