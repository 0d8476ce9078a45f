"""Asking, before the first write, whether the caller may make them all.

These are access reviews. A dry-run DELETE would not do: some webhooks record one and replay it.
"""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.core.plan import Blocker, Change, Copy, Mark, Plan
from orchestrator.core.reasons import Reason
from orchestrator.core.records import Record, Trait
from orchestrator.core.references import Type
from orchestrator.engine.fleet import Fleet
from orchestrator.engine.tasks import together
from orchestrator.engine.writes import Writes
from orchestrator.kube.client import Client
from orchestrator.kube.errors import KubeError

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


async def check_access(fleet: Fleet, writes: Writes, plan: Plan) -> list[Blocker]:
    needed: dict[tuple[str, str], dict[tuple[Type, str], dict[str, Record]]] = defaultdict(lambda: defaultdict(dict))
    for verb, record in _writes(plan):
        needed[record.cluster, verb][record.type, record.namespace][record.name] = record

    async def check(cluster: str, verb: str) -> list[Blocker]:
        try:
            client = writes.deleter(cluster) if verb == "delete" else fleet.clusters[cluster].client
            if await _may(client, verb, group="*", resource="*"):
                return []
            found = [await _refused(client, verb, list(each.values())) for each in needed[cluster, verb].values()]
        except KubeError as error:
            return [Blocker(f"{cluster}:", Reason.UNREACHABLE, f"cannot check access in cluster {cluster}: {error}")]
        message = "you may not {} {}, which the run would have to do"
        return [Blocker(r.ref, Reason.FORBIDDEN, message.format(verb, r.ref)) for r in found if r]

    results = await together(check(*key) for key in needed)
    return [blocker for blockers in results for blocker in blockers]


def _writes(plan: Plan) -> Iterator[tuple[str, Record]]:
    for step in plan.steps.values():
        record = step.record
        if step.removes and not (step.cascade or record.terminating or Trait.PASSIVE in record.traits):
            yield "delete", record
        for chore in step.chores:
            if isinstance(chore, Mark) or (isinstance(chore, Change) and chore.switch.patch):
                yield "patch", chore.record
            elif isinstance(chore, Copy):
                yield "create", chore.record


async def _refused(client: Client, verb: str, records: list[Record]) -> Record | None:
    """The first of some objects, all of one type and namespace, that the verb is refused on."""
    type = records[0].type
    where = {"group": type.group, "resource": type.plural, "namespace": records[0].namespace}
    if not await _may(client, verb, **where):
        for record in records:
            # A Namespace counts as being in itself.
            own = {"namespace": record.name} if type.resource == "namespaces" else {}
            if not await _may(client, verb, **where | own, name=record.name):
                return record
    return None


async def _may(client: Client, verb: str, **attributes: str) -> bool:
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {"verb": verb, **attributes}},
    }
    return bool((await client.request("POST", _REVIEWS, review)).get("status", {}).get("allowed"))
