"""Kyverno's policies, each of whose rules says for itself whether what it generated outlives the policy."""

from msgspec.structs import replace

from orchestrator.core.model.patches import Purpose, Switch, item_key
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_SWITCH = "orphanDownstreamOnPolicyDelete"


def _policy(draft: Draft) -> None:
    record = draft.record
    generators = [rule.get("generate") or {} for rule in draft.maps("spec.rules[*]")]
    synchronized = {index: each for index, each in enumerate(generators) if each.get("synchronize") is True}
    if not (record.external and synchronized):
        return
    rules = {item_key(index): {"generate": {_SWITCH: True}} for index in synchronized}
    summary = f"set generate.{_SWITCH} to true in each rule that synchronizes"
    record.external = replace(record.external, orphan=Switch(Purpose.ORPHAN, summary, {"spec": {"rules": rules}}))
    if all(each.get(_SWITCH) is True for each in synchronized.values()):
        record.external = replace(record.external, survives=f"each rule that synchronizes has generate.{_SWITCH}")


ADAPTERS = (Adapter(_policy, Types(groups=("kyverno.io",), kinds=("ClusterPolicy", "Policy")), body=True),)
