"""Kyverno's policies, each of whose rules says for itself whether what it generated outlives the policy."""

from msgspec.structs import replace

from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_SWITCH = "orphanDownstreamOnPolicyDelete"


def _policy(draft: Draft) -> None:
    record = draft.record
    synchronized = [rule for rule in draft.maps("spec.rules[*].generate") if rule.get("synchronize") is True]
    if record.external and synchronized and all(rule.get(_SWITCH) is True for rule in synchronized):
        record.external = replace(record.external, survives=f"each rule that synchronizes has generate.{_SWITCH}")


ADAPTERS = (Adapter(_policy, Types(groups=("kyverno.io",), kinds=("ClusterPolicy", "Policy")), body=True),)
