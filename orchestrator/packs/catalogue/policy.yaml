name: kyverno
source: github.com/kyverno/kyverno
version: 111e07bbec of 2026-08-21
types:
  # A generate rule that synchronizes takes what it has generated along, in any namespace. See also ../ecosystem/kyverno.py.
  - groups: [kyverno.io]
    kinds: [ClusterPolicy, Policy]
    when: [{path: &sync "spec.rules[*].generate.synchronize", contains: true}]
    external: {what: whatever it has generated, data: true}
  - groups: [kyverno.io]
    kinds: [ClusterPolicy, Policy]
    when: [{path: *sync, notIn: [true]}]
    harmless: true
  - groups: [policies.kyverno.io]
    kinds: [GeneratingPolicy, NamespacedGeneratingPolicy]
    external:
      what: whatever it has generated
      data: true
      survives: [{when: [{path: spec.evaluation.orphanDownstreamOnPolicyDelete.enabled, equals: true}]}]
      orphan: {patch: {spec: {evaluation: {orphanDownstreamOnPolicyDelete: {enabled: true}}}}}
  - {groups: [kyverno.io], kinds: [CleanupPolicy, ClusterCleanupPolicy, PolicyException], harmless: true}
  - {groups: [policies.kyverno.io], kinds: ["*ValidatingPolicy", "*MutatingPolicy", PolicyException], harmless: true}
  - {groups: [wgpolicyk8s.io, reports.kyverno.io], harmless: true}
---
name: gatekeeper
source: github.com/open-policy-agent/gatekeeper
version: dd8507eb97 of 2026-08-19
types:
  - groups: [templates.gatekeeper.sh, constraints.gatekeeper.sh, mutations.gatekeeper.sh, config.gatekeeper.sh,
             status.gatekeeper.sh]
    harmless: true
