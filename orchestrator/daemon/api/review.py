"""What someone must read before approving a Teardown. The lists, the digest and the command come from one plan."""

import json
import shlex
from collections.abc import Container, Iterator
from enum import StrEnum
from functools import partial
from typing import Annotated

from msgspec import Meta

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Blocker, Plan, Step
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.request import Memory
from orchestrator.daemon.api.attention import attention_of, phase_of
from orchestrator.daemon.api.diagram.cache import DiagramCache
from orchestrator.daemon.api.listings import matching, page_of
from orchestrator.daemon.api.shapes import Attention, Page, Paging, Refusal, SearchQuery, Shape, Subject
from orchestrator.daemon.replica import Replica
from orchestrator.engine.backup.requester import APPROVED_BY
from orchestrator.kube.client import Object

_WHOAMI = "\"$(kubectl auth whoami -o jsonpath='{.status.userInfo.username}')\""


class Section(StrEnum):
    DESTROYED = "destroyed"
    KEPT = "kept"
    CHANGED = "changed"
    BLOCKERS = "blockers"
    DELETED = "deleted"
    CONTAINED = "contained"


class ReviewQuery(SearchQuery, frozen=True):
    section: Annotated[Section | None, Meta(description="The list that `continue` belongs to.")] = None


class ReviewItem(Shape, frozen=True, gc=False):
    """`id` is empty where the object is not in the plan."""

    id: str
    ref: str
    label: str
    text: str
    warning: str = ""


class Review(Shape, frozen=True):
    """What is left of one plan. `totals` ignore the search.

    `command` approves `digest`. It is null unless an approval is wanted and the leader reports that same digest.
    `changed` compares with `comparedWith`: an earlier digest, `accepted` for the plan that the run began under, or
    null where this replica knows of neither.
    """

    digest: str
    command: str | None
    compared_with: str | None
    totals: dict[Section, int]
    sections: dict[Section, Page[ReviewItem]]
    notes: list[str]


Sections = dict[Section, dict[str, ReviewItem]]


class Reviews:
    def __init__(self, replica: Replica, diagrams: DiagramCache) -> None:
        self._replica = replica
        self._diagrams = diagrams
        # For each Teardown that has not begun, its plans under the last two digests, whether or not anyone looked.
        self._plans: dict[str, list[Plan]] = {}
        replica.teardowns.listeners.append(self._remember)

    async def review(self, query: ReviewQuery, name: str) -> Review:
        """What an unfinished Teardown destroys and keeps, what has changed, and the command that approves it."""
        diagram = await self._diagrams.diagram(Subject(teardown=name))
        teardown = self._diagrams.teardown(name)
        plan = diagram.plan
        memory = diagram.memory
        if plan is None:
            raise Refusal(404, f"Teardown {name} has no plan: it is {phase_of(teardown)}")
        status = teardown.get("status") or {}
        earlier = next((each for each in self._plans.get(name, ()) if each.digest != plan.digest), None)
        compared_with = "accepted" if memory.consented is not None else earlier.digest if earlier else None
        source = (diagram.snapshot, diagram.blockers, status.get("gone"), compared_with, memory.consented)
        make = partial(sections_of, plan, diagram.blockers, memory, earlier, self._replica.clusters.graph.records)
        sections = await self._diagrams.once(diagram, "review", source, make)

        def page(section: Section) -> Page[ReviewItem]:
            paging = Paging(limit=query.limit, after=query.after if section is query.section else "")
            return page_of(matching(sections[section], query.search), paging, sections[section].__getitem__)

        wanted = attention_of(teardown) is Attention.APPROVAL and status.get("digest") == plan.digest
        return Review(
            plan.digest,
            approval_command(teardown, plan.digest) if wanted else None,
            compared_with,
            {section: len(items) for section, items in sections.items()},
            {section: page(section) for section in Section},
            [*(f"Runs {hook}" for hook in plan.hooks), *plan.notes],
        )

    def _remember(self, name: str) -> None:
        run = self._replica.runs.get(name)
        plans = self._plans.pop(name, [])
        if run and name in self._replica.teardowns.objects and run.state.memory.consented is None:
            plan = run.state.plan
            earlier = [each for each in plans if each.number and each.digest != plan.digest]
            self._plans[name] = [plan, *earlier[:1]]


def approval_command(teardown: Object, digest: str) -> str:
    """Returns a shell command that approves the digest, and signs it with the name of whoever runs it."""
    metadata = teardown["metadata"]
    place = ["-n", metadata["namespace"]] if metadata.get("namespace") else []
    words = ["kubectl", "patch", "teardownrequest" if place else "teardown", metadata["name"], *place]
    patch = {"spec": {"approvedDigest": digest}, "metadata": {"annotations": {APPROVED_BY: f"{digest} USER"}}}
    before, _, after = json.dumps(patch).rpartition("USER")
    return f"{shlex.join(words)} --type merge -p {shlex.quote(before)}{_WHOAMI}{shlex.quote(after)}"


def sections_of(
    plan: Plan, blockers: list[Blocker], memory: Memory, earlier: Plan | None, present: Container[Id]
) -> Sections:
    """Returns each list, by the text that is searched and sorted on."""
    sections: Sections = {section: {} for section in Section}
    for id, step in plan.steps.items():
        if id in present:
            for section, item in _items(step):
                sections[section][item.ref] = item
    for item in _changes(plan, memory, earlier):
        sections[Section.CHANGED][f"{item.ref} {item.label}"] = item
    for blocker in blockers:
        item = ReviewItem("", blocker.ref, blocker.reason.value, str(blocker))
        sections[Section.BLOCKERS][f"{item.ref} {item.text}"] = item
    return {section: dict(sorted(items.items())) for section, items in sections.items()}


def _items(step: Step) -> Iterator[tuple[Section, ReviewItem]]:
    item = partial(ReviewItem, step.record.id, step.record.ref)
    if data := step.destroys:
        evidence = f"{data}; {step.reason}"
        yield Section.DESTROYED, item(step.verdict()["class"], evidence, data.warning)
    if step.removes:
        switches = "; ".join(each.switch.summary for each in step.pre_deletes if isinstance(each, Change))
        yield Section.DELETED, item(step.action.value, step.reason, switches and f"First: {switches}")
        if step.leaves:
            yield Section.KEPT, item(Action.ORPHAN.value, step.leaves.why)
    else:
        yield Section.CONTAINED if step.container else Section.KEPT, item(step.action.value, step.reason)


def _changes(plan: Plan, memory: Memory, earlier: Plan | None) -> Iterator[ReviewItem]:
    if memory.consented is not None:
        for id, step in plan.steps.items():
            is_new_data = step.destroys and id not in memory.consented
            if is_new_data or (id in plan.dependents and id not in memory.dependents):
                yield ReviewItem(id, step.record.ref, "added", _fate(step))
    elif earlier:
        for id, step in plan.steps.items():
            if (before := earlier.steps.get(id)) is None:
                yield ReviewItem(id, step.record.ref, "added", _fate(step))
            elif _fate(before) != _fate(step):
                yield ReviewItem(id, step.record.ref, "changed", f"{_fate(step)}; before: {_fate(before)}")
        for id in earlier.steps.keys() - plan.steps.keys():
            yield ReviewItem("", earlier.steps[id].record.ref, "removed", "no longer in the plan")


def _fate(step: Step) -> str:
    return f"{step.action}, destroying its data" if step.destroys else step.action.value
