"""Tells how to change the install, where a Teardown is blocked for a right that the install does not grant."""

from msgspec.structs import replace

from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, NAMESPACE
from orchestrator.daemon.replica import Replica

_HOOKS = "set the chart value helmHooks.enabled=true, or skip the release's hooks with spec.noHooks"


def with_install_remedies(blockers: list[Blocker], plan: Plan, replica: Replica) -> list[Blocker]:
    """Returns the blockers with those remedies. A target Namespace that has not joined comes first."""
    settings = replica.settings
    hooks = {hook.record.ref for hook in plan.hooks if hook.record.cluster == HUB}
    confined = (
        f"this daemon works only in the namespaces in which the ClusterRole {settings.instance}-namespace is bound"
        " to it: add the namespace to the chart value namespaces, or use the CLI"
    )

    def advise(blocker: Blocker) -> Blocker:
        if blocker.reason is Reason.FORBIDDEN and blocker.ref in hooks:
            return replace(blocker, remedy=_HOOKS)
        if settings.confined and blocker.reason in (Reason.FORBIDDEN, Reason.UNLISTABLE):
            return replace(blocker, remedy="; ".join(filter(None, (blocker.remedy, confined))))
        return blocker

    outside = [
        Blocker(target.ref, Reason.FORBIDDEN, f"{target.ref} is out of reach", confined)
        for target in plan.targets
        if target.type.key == NAMESPACE and not replica.confinement.allows(target)
    ]
    return [*outside, *map(advise, blockers)]
