"""The status API's answers. Each handler's docstring and types are its entry in the OpenAPI document."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrator.core.explain.causes import Cause, Explanation, State
from orchestrator.core.explain.findings import OBJECTS_LISTED, Report
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.expiry import ExpiryState, ExpiryVerdict, Now
from orchestrator.core.model.plan import Step
from orchestrator.core.model.references import InputError
from orchestrator.daemon.api import shapes
from orchestrator.daemon.api.attention import phase_of
from orchestrator.daemon.api.diagram.cache import Diagram, DiagramCache
from orchestrator.daemon.api.diagram.grouping import Group, Grouped
from orchestrator.daemon.api.diagram.layout import BOX_HEIGHT, BOX_WIDTH
from orchestrator.daemon.api.diagram.snapshot import Snapshot
from orchestrator.daemon.api.findings import Findings
from orchestrator.daemon.api.listings import (
    describe_cluster,
    describe_teardown,
    list_held_objects,
    list_remnants,
    list_teardowns,
    page_of,
    teardowns_held_by,
)
from orchestrator.daemon.api.objects import Objects
from orchestrator.daemon.api.past_runs import PastRuns
from orchestrator.daemon.api.review import Reviews
from orchestrator.daemon.api.shapes import Page, Paging, Refusal, Shape, Subject
from orchestrator.daemon.expiry.notices import ExpirySummary, list_expiries, load_notices
from orchestrator.daemon.replica import Replica
from orchestrator.engine.executor.planner import on_snapshot, read_specs_behind
from orchestrator.engine.tasks import paced
from orchestrator.engine.teardown_spec import resolve, wanted_ref
from orchestrator.engine.why import explain_target
from orchestrator.kube.errors import KubeError
from orchestrator.packs.why import why

Handler = Callable[..., Awaitable[Any]]

_LISTED = 100
_SOON = 24 * 3600


class Endpoints:
    def __init__(self, replica: Replica, diagrams: DiagramCache, findings: Findings) -> None:
        self._findings = findings
        self._past_runs = PastRuns(replica)
        self._reviews, self._objects = Reviews(replica, diagrams), Objects(replica.clusters.graph, diagrams)
        self._replica, self._graph, self._diagrams = replica, replica.clusters.graph, diagrams

    @property
    def routes(self) -> dict[str, Handler]:
        return {
            "/api/v1/replica": self.replica,
            "/api/v1/teardowns": self.teardowns,
            "/api/v1/teardowns/{name}": self.teardown,
            "/api/v1/teardowns/{name}/plan": self.plan,
            "/api/v1/teardowns/{name}/review": self._reviews.review,
            "/api/v1/teardowns/{name}/receipt": self._past_runs.receipt,
            "/api/v1/runs": self._past_runs.runs,
            "/api/v1/clusters": self.clusters,
            "/api/v1/clusters/{name}/holds": self.holds,
            "/api/v1/remnants": self.remnants,
            "/api/v1/findings": self.findings,
            "/api/v1/finding": self.finding,
            "/api/v1/expiries": self.expiries,
            "/api/v1/graph": self.graph,
            "/api/v1/layout": self.layout,
            "/api/v1/objects": self._objects.objects,
            "/api/v1/object": self._objects.object,
            "/api/v1/why": self.why,
        }

    async def replica(self, query: Shape) -> shapes.ReplicaState:
        """Whether this replica leads, and whether it can read the hub."""
        hub = self._replica.clusters.hub.view
        error = "" if hub.contact is Contact.READY else hub.error or "contact is lost"
        return shapes.ReplicaState(self._replica.elector.leading, error)

    async def teardowns(self, query: shapes.TeardownsQuery) -> Page[shapes.TeardownSummary]:
        """Teardowns, by name or with those that need a person first."""
        return list_teardowns(self._replica.teardowns.objects, query)

    async def teardown(self, query: Shape, name: str) -> shapes.TeardownDetail:
        """One Teardown."""
        teardown = self._diagrams.teardown(name)
        return shapes.TeardownDetail(describe_teardown(teardown), teardown["spec"], teardown.get("status") or {})

    async def plan(self, query: Paging, name: str) -> shapes.PlanPage:
        """The whole plan of an unfinished Teardown."""
        diagram = await self._diagrams.diagram(Subject(teardown=name))
        if (plan := diagram.plan) is None:
            raise Refusal(404, f"Teardown {name} has no plan: it is {phase_of(self._diagrams.teardown(name))}")
        ids = list(plan.steps)
        if query.after and query.after not in plan.steps:
            raise Refusal(410, "the plan has changed since the last page; start again")
        start = ids.index(query.after) + 1 if query.after else 0
        chosen = ids[start : start + query.limit]
        return shapes.PlanPage(
            plan.digest,
            [_step(plan.steps[id]) async for id in paced(chosen)],
            [shapes.PlanBlocker(b.ref, b.reason, str(b)) for b in diagram.blockers[: query.limit]],
            [note.text for note in plan.notes],
            len(ids),
            chosen[-1] if start + query.limit < len(ids) else "",
        )

    async def clusters(self, query: Paging) -> Page[shapes.Cluster]:
        """Clusters as this replica sees them, by name."""
        return page_of(self._graph.clusters, query, lambda name: describe_cluster(self._replica, name))

    async def holds(self, query: Paging, name: str) -> shapes.ClusterHolds:
        """What a cluster holds while it cannot be read."""
        if name not in self._graph.clusters:
            raise Refusal(404, f"no cluster is called {name!r}")
        own = (each for each in self._report().findings if each.cluster == name)
        finding = next((each for each in own if each.ref == f"{name}:"), None)
        objects = list_held_objects(finding, query) if finding else Page([], 0, "")
        return shapes.ClusterHolds(objects, teardowns_held_by(self._replica, name))

    async def remnants(self, query: shapes.RemnantsQuery) -> Page[shapes.Remnant]:
        """What was left behind, by name."""
        return list_remnants(self._replica, query)

    async def findings(self, query: shapes.FindingsQuery) -> shapes.Findings:
        """What is stuck, will stick or was left behind, by root cause, the worst first."""
        report = self._report()
        chosen = [replace(each, objects=each.objects[:OBJECTS_LISTED]) for each in report.findings[: query.limit]]
        shown = msgspec.convert(msgspec.to_builtins(chosen), tuple[shapes.Finding, ...])
        return shapes.Findings(shown, report.unchecked, len(report.findings))

    async def finding(self, query: shapes.FindingQuery) -> Page[shapes.HeldObject]:
        """All the objects of one finding, with those that only wait for the others last."""
        if (finding := next((each for each in self._report().findings if each.id == query.id), None)) is None:
            raise Refusal(404, "no finding has this id: its cause may have been removed")
        return list_held_objects(finding, query)

    def _report(self) -> Report:
        if (report := self._findings.report) is None:
            raise Refusal(503, "the clusters have not been examined yet")
        return report

    async def expiries(self, query: shapes.ExpiriesQuery) -> Page[ExpirySummary]:
        """What expire rules match, soonest first."""
        hub = self._replica.client
        try:
            notices, wall = await load_notices(hub, self._replica.settings), await hub.wall_time()
        except (KubeError, InputError) as error:
            raise Refusal(503, f"cannot read the notices that were given: {error}") from None
        expiries = {
            expiry.urgency: expiry
            for expiry in list_expiries(self._graph, notices.given, Now(wall, notices.uptime))
            if query.state in (None, expiry.verdict.state) and (not query.soon or _is_soon(expiry.verdict, wall))
        }
        return page_of(expiries, query, lambda key: expiries[key].summary())

    async def graph(self, query: shapes.GraphQuery) -> shapes.GraphPage:
        """Objects with their state, and the edges between them with their reasons."""
        diagram = await self._diagrams.diagram(query)
        snapshot, blocked, search = diagram.snapshot, diagram.blocked, query.search.lower()
        keys = await self._diagrams.once(
            diagram, "keys", snapshot, lambda: sorted([(f"{r.ref} {id}", id) for id, r in snapshot.records.items()])
        )
        if query.group:
            if (group := (await self._diagrams.folded(diagram, snapshot, "")).boxes.get(query.group)) is None:
                raise Refusal(404, "the layout no longer has this group")
            members = set(group.members)
            keys = [key for key in keys if key[1] in members]
        if search:
            keys = [(key, id) for key, id in keys if search in key.removesuffix(id).lower()]
        if query.state:
            keys = [key async for key in paced(keys) if snapshot.state(self._graph, key[1], blocked) is query.state]
        start = bisect_right(keys, query.after, key=lambda key: key[0])
        chosen = keys[start : start + query.limit]
        return shapes.GraphPage(
            [snapshot.node(self._graph, id, blocked) for _, id in chosen],
            [edge for _, id in chosen for edge in snapshot.edges.get(id, ())],
            len(keys),
            chosen[-1][0] if start + query.limit < len(keys) else "",
        )

    async def layout(self, query: shapes.LayoutQuery) -> shapes.Layout:
        """The same graph ready to draw, with objects folded into groups where there are many."""
        diagram = await self._diagrams.diagram(query)
        snapshot = diagram.snapshot
        folded = await self._diagrams.folded(diagram, snapshot, query.focus)
        # Reading every object's state is the costly part, and many tabs may ask for it.
        source = (folded, self._graph.revision, diagram.blockers)
        if diagram.drawn is None or diagram.drawn[0] != source:
            diagram.drawn = (source, await self._draw(diagram, snapshot, folded))
        return diagram.drawn[1]

    async def _draw(self, diagram: Diagram, snapshot: Snapshot, folded: Grouped) -> shapes.Layout:
        placed, blocked = await self._diagrams.placed(diagram, folded), diagram.blocked

        async def box(id: str, group: Group) -> shapes.Box:
            states = Counter([snapshot.state(self._graph, member, blocked) async for member in paced(group.members)])
            node = snapshot.node(self._graph, id, blocked) if id in snapshot.records else None
            return shapes.Box(id, group.title, group.subtitle, *placed.boxes[id], dict(states), node)

        boxes = [await box(id, group) async for id, group in paced(folded.boxes.items())]
        lines = [
            shapes.Line(b.source, b.target, b.relation, b.reason, b.count, b.source != pair[0], placed.lines[pair])
            for pair, b in folded.bundles.items()
        ]
        sizes = (placed.width, placed.height, BOX_WIDTH, BOX_HEIGHT, len(snapshot.records), folded.hidden)
        return shapes.Layout(*sizes, placed.lanes, boxes, lines)

    async def why(self, query: shapes.WhyQuery) -> shapes.Why:
        """What holds an object, down to the root cause."""
        if bool(query.ref) == bool(query.id):
            raise InputError("give either ref or id")
        diagram = await self._diagrams.diagram(Subject(teardown=query.teardown)) if query.teardown else None
        await self._diagrams.settle()
        graph, ref = self._graph, query.ref
        if query.id:
            if (record := graph.records.get(query.id)) is None:
                raise Refusal(404, "no known object has this id")
        else:
            (target,) = resolve(self._replica.clusters, [wanted_ref(ref)])
            record, ref = graph.find(target.cluster, target.type.key, target.namespace, target.name), str(target)
        if record is None:
            explanation = await on_snapshot(graph, lambda graph: explain_target(graph, target))
        elif diagram and diagram.plan and record.id in diagram.plan.steps:
            explanation = await on_snapshot(
                graph, partial(why, record=record, plan=diagram.plan, blockers=diagram.blockers)
            )
        elif diagram and (blockers := [blocker for blocker in diagram.blockers if blocker.ref == record.ref]):
            causes = tuple(Cause(b.ref, b.reason, b.message, b.remedy) for b in blockers)
            explanation = Explanation(record.ref, State.BLOCKED, causes)
        else:
            await read_specs_behind(self._replica.clusters, record)
            explanation = await on_snapshot(graph, partial(why, record=record))
        if explanation is None:
            return shapes.Why(ref, "Gone", ())
        return msgspec.convert(msgspec.to_builtins(explanation), shapes.Why)


def _is_soon(verdict: ExpiryVerdict, now: float) -> bool:
    if verdict.state is ExpiryState.SCHEDULED:
        return verdict.not_before is not None and verdict.not_before - now < _SOON
    return verdict.state not in (ExpiryState.NEVER, ExpiryState.STARTED)


def _step(step: Step) -> shapes.PlanStep:
    after = [shapes.Wait(wait.record.ref, wait.reason) for wait in islice(step.waits(), _LISTED)]
    destroys = step.destroys.what if step.destroys else None
    return shapes.PlanStep(step.record.ref, step.action, step.reason, after, destroys)
