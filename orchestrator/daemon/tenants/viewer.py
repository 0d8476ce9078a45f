"""Asks the API server what one user may do in one namespace. A tenant is never told of what they may not read."""

import time

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, InputError, Type, escape_ref, parse_ref
from orchestrator.engine.executor.access import may
from orchestrator.engine.executor.errors import is_forbidden
from orchestrator.kube.client import Client
from orchestrator.kube.errors import KubeError

_REMEMBERED_FOR = 5.0


class Viewer:
    """`client` acts as the user. Methods raise KubeError."""

    def __init__(self, graph: Graph, client: Client, namespace: str) -> None:
        self.client = client
        self.namespace = namespace
        self._graph = graph
        self._answers: dict[tuple[str, Type, str], bool] = {}
        self._since = 0.0

    async def may(self, verb: str, type: Type, name: str = "") -> bool:
        if time.monotonic() - self._since > _REMEMBERED_FOR:
            self._answers = {}
            self._since = time.monotonic()
        answers = self._answers
        key = (verb, type, name)
        if key not in answers:
            where = {"group": type.group, "resource": type.plural, "namespace": self.namespace}
            try:
                answers[key] = await may(self.client, verb, **where, name=name)
            except KubeError as error:
                if not is_forbidden(error):
                    raise
                answers[key] = False  # the daemon may not act as this user
        return answers[key]

    async def may_read(self, type: Type, name: str) -> bool:
        return await self.may("list", type) or await self.may("get", type) or await self.may("get", type, name)

    async def may_write(self, verb: str, record: Record) -> bool:
        return self._contains(record) and (
            await self.may(verb, record.type) or await self.may(verb, record.type, record.name)
        )

    async def sees(self, record: Record) -> bool:
        return self._contains(record) and await self.may_read(record.type, record.name)

    def _contains(self, record: Record) -> bool:
        return (record.cluster, record.namespace) == (HUB, self.namespace)

    async def sees_ref(self, text: str) -> bool:
        """Like `sees`, for a reference whose object may be gone."""
        try:
            ref = parse_ref(escape_ref(text))
            type = self._graph.clusters[HUB].catalog.resolve(ref.type)
        except InputError:
            return False
        inside = type.namespaced and not ref.cluster and ref.namespace == self.namespace
        return inside and await self.may_read(type, ref.name)

    async def can_approve(self, plan: Plan) -> bool:
        """Whether the user may read all that the plan's digest covers."""
        covered = list(plan.targets)
        for id, step in plan.steps.items():
            if step.destroys or step.leaves or (id in plan.dependents and step.owner is None):
                covered.append(step.record)
            covered += [each.record for each in step.pre_deletes if isinstance(each, Change)]
        for record in covered:
            if not await self.sees(record):
                return False
        return True
