"""Asks the API server, before a run's first write, whether the caller may make all its writes.

These are access reviews. A dry-run DELETE would not do: some webhooks record one and replay it.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from orchestrator.core.model.commands import grant
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import Type, describe_cluster
from orchestrator.engine.backup.requester import who_am_i
from orchestrator.engine.executor.writes import Writes
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Client
from orchestrator.kube.errors import KubeError

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


async def check_access(writes: Writes, plan: Plan) -> list[Blocker]:
    """Returns a blocker for each write in the plan that the API server says the caller may not make."""
    needed: dict[tuple[str, str], dict[tuple[Type, str], dict[str, Record]]] = defaultdict(lambda: defaultdict(dict))
    for verb, record in _writes(plan):
        needed[record.cluster, verb][record.type, record.namespace][record.name] = record

    async def check(cluster: str, verb: str) -> list[Blocker]:
        """Returns the blockers for one verb in one cluster."""
        try:
            groups = [list(each.values()) for each in needed[cluster, verb].values()]
            client = writes.client(verb, groups[0][0])
            if await may(client, verb, group="*", resource="*"):
                return []
            found = await together(_refused(client, verb, records) for records in groups)
        except KubeError as error:
            return [
                Blocker(
                    f"{cluster}:", Reason.UNREACHABLE, f"cannot check access in {describe_cluster(cluster)}: {error}"
                )
            ]
        refused = list(chain(*found))
        user = await who_am_i(client) if refused else ""
        return [_forbidden(user, verb, record) for record in refused]

    results = await together(check(*key) for key in needed)
    return [blocker for blockers in results for blocker in blockers]


def _forbidden(user: str, verb: str, record: Record) -> Blocker:
    message = f"RBAC does not let you {verb} {record.ref}, which the run would have to do"
    return Blocker(record.ref, Reason.FORBIDDEN, message, f"an administrator can allow it: {grant(user, verb, record)}")


def _writes(plan: Plan) -> Iterator[tuple[str, Record]]:
    """Yields the verb and the object of each write for which the caller needs a right."""
    yield from (("create", hook.record) for hook in plan.hooks)
    for step in plan.steps.values():
        record = step.record
        if step.removes and not (step.cascade or record.terminating or Trait.PASSIVE in record.traits):
            yield "delete", record
        yield from ((write.required_verb, write.record) for write in step.pre_deletes if write.required_verb)


async def _refused(client: Client, verb: str, records: list[Record]) -> list[Record]:
    """Returns the records on which the verb is refused. They all have one type and one namespace."""
    type = records[0].type
    if await may(client, verb, group=type.group, resource=type.plural, namespace=records[0].namespace):
        return []
    answers = await together(_may_by_name(client, verb, record) for record in records)
    return [record for record, allowed in zip(records, answers, strict=True) if not allowed]


async def _may_by_name(client: Client, verb: str, record: Record) -> bool:
    """Asks the API server whether the caller may do this to one object. A Namespace counts as being in itself."""
    type = record.type
    namespace = record.name if type.resource == "namespaces" else record.namespace
    return await may(client, verb, group=type.group, resource=type.plural, namespace=namespace, name=record.name)


async def may(client: Client, verb: str, **attributes: str) -> bool:
    """Asks the API server, with a SelfSubjectAccessReview, whether the caller may do this."""
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {"verb": verb, **attributes}},
    }
    return bool((await client.request("POST", _REVIEWS, review)).get("status", {}).get("allowed"))
