name: tofu-controller
source: github.com/flux-iac/tofu-controller
version: 4cb9876f84 of 2026-08-06
types:
  - groups: [infra.contrib.fluxcd.io]
    kinds: [Terraform]
    needs:
      - {path: spec.dependsOn, kind: Terraform, group: infra.contrib.fluxcd.io, strength: Declared}
      - {path: spec.sourceRef, group: source.toolkit.fluxcd.io, strength: Vital}
    paused: [{when: [{path: spec.suspend, equals: true}], resume: {spec: {suspend: false}}}]
    external:
      what: infrastructure
      data: true
      survives: [{when: [{path: spec.destroyResourcesOnDeletion, notIn: [true]}]}]
      orphan: {patch: {spec: {destroyResourcesOnDeletion: false}}}
  # Terraform's kubernetes backend labels its state so.
  - groups: [""]
    kinds: [Secret]
    when: [{path: metadata.labels.tfstate, equals: "true"}]
    external: {what: Terraform state, data: true}
---
name: pulumi
source: github.com/pulumi/pulumi-kubernetes-operator
version: 475dbc6c9d of 2026-08-21
types:
  - groups: [pulumi.com]
    kinds: [Stack]
    needs:
      - {path: "spec.prerequisites[*].name", kind: Stack, group: pulumi.com, strength: Declared}
      - {path: spec.programRef, kind: Program, group: pulumi.com, strength: Vital}
      - {path: spec.serviceAccountName, kind: ServiceAccount}
    external:
      what: infrastructure
      namePath: spec.stack
      data: true
      survives: [{when: [{path: spec.destroyOnFinalize, notIn: [true]}]}]
      orphan: {patch: {spec: {destroyOnFinalize: false}}}
  - {groups: [pulumi.com], kinds: [Program], harmless: true}
---
name: hcp-terraform
source: github.com/hashicorp/hcp-terraform-operator
version: 6c975cbee8 of 2026-07-28
types:
  - groups: [app.terraform.io]
    kinds: [Workspace, Module, Project, AgentPool]
    needs: [{path: spec.token.secretKeyRef, kind: Secret, strength: Vital}]
    paused:
      - when: [{path: 'metadata.annotations["app.terraform.io/paused"]', equals: "true"}]
        resume: {metadata: {annotations: {app.terraform.io/paused: null}}}
  - groups: [app.terraform.io]
    kinds: [Workspace]
    external:
      what: workspace
      namePath: spec.name
      data: true
      survives: [{when: [&retained {path: spec.deletionPolicy, equals: retain}]}]
      orphan: {patch: {spec: {deletionPolicy: retain}}}
    # Without this the operator tries to create a workspace, and finds the name taken.
    adopt: {status: [status.workspaceID]}
  - groups: [app.terraform.io]
    kinds: [Module]
    external:
      what: infrastructure
      data: true
      survives: [{when: [*retained, {path: spec.destroyOnDeletion, notIn: [true]}]}]
      orphan: {patch: {spec: {deletionPolicy: retain, destroyOnDeletion: false}}}
