"""What someone must read before approving a Teardown. The lists, the digest and the command come from one plan."""

import json
import shlex
from collections.abc import Container, Iterator, Sequence
from enum import StrEnum
from functools import partial
from typing import Annotated

from msgspec import Meta

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Blocker, Plan, Step
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.request import Memory, ReviewedPlan
from orchestrator.daemon.api.attention import attention_of, phase_of
from orchestrator.daemon.api.diagram.cache import DiagramCache
from orchestrator.daemon.api.listings import matching, page_of
from orchestrator.daemon.api.plan_changes import changes_since, changes_since_acceptance, digest_to_approve
from orchestrator.daemon.api.shapes import Attention, Page, Paging, Refusal, SearchQuery, Shape, Subject
from orchestrator.daemon.replica import Replica
from orchestrator.engine.backup.requester import APPROVED_BY
from orchestrator.kube.client import Object

_WHOAMI = "\"$(kubectl auth whoami -o jsonpath='{.status.userInfo.username}')\""


class ReviewSection(StrEnum):
    DESTROYED = "destroyed"
    TRASHED = "trashed"
    KEPT = "kept"
    CHANGED = "changed"
    BLOCKERS = "blockers"
    DELETED = "deleted"
    CONTAINED = "contained"


class ReviewQuery(SearchQuery, frozen=True):
    section: Annotated[ReviewSection | None, Meta(description="The list that `continue` belongs to.")] = None


class ReviewItem(Shape, frozen=True, gc=False):
    """`id` is empty where the object is not in the plan. A blocker's `text` ends with its `remedy`."""

    id: str
    ref: str
    label: str
    text: str
    warning: str = ""
    remedy: str = ""


class Review(Shape, frozen=True):
    """What is left of one plan. `totals` ignore the search.

    `command` approves `digest`. It is null unless an approval is wanted and the leader reports that same digest.
    `changed` has every change since `comparedWith`. That is `accepted` for the plan that the run began under, or else
    the digest that was last approved, or else the first. It is null where no earlier plan is known.
    `remedies` has the remedy with which a note ends, by that note.
    """

    digest: str
    command: str | None
    compared_with: str | None
    totals: dict[ReviewSection, int]
    sections: dict[ReviewSection, Page[ReviewItem]]
    notes: list[str]
    remedies: dict[str, str]


Sections = dict[ReviewSection, dict[str, ReviewItem]]


class Reviews:
    def __init__(self, replica: Replica, diagrams: DiagramCache) -> None:
        self._replica = replica
        self._diagrams = diagrams

    async def review(self, query: ReviewQuery, name: str) -> Review:
        """What an unfinished Teardown destroys and keeps, what has changed, and the command that approves it."""
        diagram = await self._diagrams.diagram(Subject(teardown=name))
        teardown = self._diagrams.teardown(name)
        plan = diagram.plan
        memory = diagram.memory
        if plan is None:
            raise Refusal(404, f"Teardown {name} has no plan: it is {phase_of(teardown)}")
        status = teardown.get("status") or {}
        records = self._replica.clusters.graph.records
        digest = digest_to_approve(plan, status.get("digest", ""), memory.reviewed, records)
        earlier = [each for each in memory.reviewed if each.digest != digest]
        digests = [each.digest for each in earlier]
        compared_with = "accepted" if memory.consented is not None else next(iter(digests), None)
        source = (diagram.snapshot, diagram.blockers, _counts(status), digests, memory.consented)
        make = partial(sections_of, plan, diagram.blockers, memory, earlier, records)
        sections = await self._diagrams.once(diagram, "review", source, make)

        def page(section: ReviewSection) -> Page[ReviewItem]:
            paging = Paging(limit=query.limit, after=query.after if section is query.section else "")
            return page_of(matching(sections[section], query.search), paging, sections[section].__getitem__)

        wanted = attention_of(teardown) is Attention.APPROVAL and status.get("digest") == digest
        return Review(
            digest,
            approval_command(teardown, digest) if wanted else None,
            compared_with,
            {section: len(items) for section, items in sections.items()},
            {section: page(section) for section in ReviewSection},
            [*(f"Runs {hook}" for hook in plan.hooks), *map(str, plan.notes)],
            {note.text: note.remedy for note in plan.notes if note.remedy},
        )


def _counts(status: Object) -> list[object]:
    """Returns the fields of a status that change when an object of the plan goes."""
    return [status.get(field) for field in ("gone", "remaining", "summary")]


def approval_command(teardown: Object, digest: str) -> str:
    """Returns a shell command that approves the digest, and signs it with the name of whoever runs it."""
    metadata = teardown["metadata"]
    place = ["-n", metadata["namespace"]] if metadata.get("namespace") else []
    words = ["kubectl", "patch", "teardownrequest" if place else "teardown", metadata["name"], *place]
    patch = {"spec": {"approvedDigest": digest}, "metadata": {"annotations": {APPROVED_BY: f"{digest} USER"}}}
    before, _, after = json.dumps(patch).rpartition("USER")
    return f"{shlex.join(words)} --type merge -p {shlex.quote(before)}{_WHOAMI}{shlex.quote(after)}"


def sections_of(
    plan: Plan, blockers: list[Blocker], memory: Memory, earlier: Sequence[ReviewedPlan], present: Container[Id]
) -> Sections:
    """Returns each list, by the text that is searched and sorted on."""
    sections: Sections = {section: {} for section in ReviewSection}
    for id, step in plan.steps.items():
        if id in present:
            for section, item in _items(step):
                sections[section][item.ref] = item
    changes = changes_since(plan, earlier) if memory.consented is None else changes_since_acceptance(plan, memory)
    for change in changes:
        sections[ReviewSection.CHANGED][f"{change.ref} {change.label}"] = ReviewItem(*change)
    for blocker in blockers:
        item = ReviewItem("", blocker.ref, blocker.reason.value, str(blocker), remedy=blocker.remedy)
        sections[ReviewSection.BLOCKERS][f"{item.ref} {item.text}"] = item
    return {section: dict(sorted(items.items())) for section, items in sections.items()}


def _items(step: Step) -> Iterator[tuple[ReviewSection, ReviewItem]]:
    item = partial(ReviewItem, step.record.id, step.record.ref)
    if data := step.data_at_risk:
        evidence = f"{data}; {step.reason}"
        yield ReviewSection.DESTROYED, item(step.verdict()["class"], evidence, data.warning)
    if step.removes:
        switches = "; ".join(each.switch.summary for each in step.pre_deletes if isinstance(each, Change))
        action = "trash" if step.trashes else step.action.value
        yield ReviewSection.DELETED, item(action, step.reason, switches and f"First: {switches}")
        if step.leaves and step.trashes:
            yield ReviewSection.TRASHED, item(action, step.leaves.describe_trash())
        elif step.leaves:
            yield ReviewSection.KEPT, item(Action.ORPHAN.value, step.leaves.why)
    else:
        yield ReviewSection.CONTAINED if step.container else ReviewSection.KEPT, item(step.action.value, step.reason)
