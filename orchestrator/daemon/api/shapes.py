"""What the status API takes and gives. The OpenAPI document is made from these, docstrings included."""

from enum import StrEnum
from typing import Annotated, Any, Generic, Literal, TypeVar

from msgspec import Meta, Struct, field

from orchestrator.core.explain.findings import FindingStage
from orchestrator.core.model.expiry import ExpiryState
from orchestrator.core.model.plan import Action
from orchestrator.daemon.controllers.teardown_status import Phase
from orchestrator.engine.executor.remnants import RemnantState

_Item = TypeVar("_Item")


class Shape(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class Refusal(Exception):
    """Becomes a reply with this status and a Failure."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Failure(Shape, frozen=True):
    message: str


class Paging(Shape, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200
    after: Annotated[str, Meta(description="The last page's `continue`.")] = field(default="", name="continue")


class SearchQuery(Paging, frozen=True):
    search: Annotated[str, Meta(description="Only items that have this text, in any letter case.")] = ""


class Attention(StrEnum):
    """What a Teardown needs from a person."""

    APPROVAL = "Approval"
    STUCK = "Stuck"
    NONE = "None"


class TeardownsQuery(SearchQuery, frozen=True):
    phase: Phase | None = None
    attention: Attention | None = None
    order: Literal["name", "urgency"] = "name"


class RemnantsQuery(SearchQuery, frozen=True):
    state: RemnantState | None = None


class ExpiriesQuery(Paging, frozen=True):
    state: ExpiryState | None = None
    soon: Annotated[bool, Meta(description="Only what is on notice, is held up, or expires within a day.")] = False


class NodeState(StrEnum):
    WAITING = "Waiting"
    TERMINATING = "Terminating"
    GONE = "Gone"
    BLOCKED = "Blocked"
    KEPT = "Kept"
    PRESENT = "Present"  # in no scope
    UNKNOWN = "Unknown"  # its cluster cannot be read


class Subject(Shape, frozen=True, kw_only=True):
    teardown: Annotated[str, Meta(description="Its scope, instead of every object that has an edge.")] = ""
    cluster: str = ""
    namespace: str = ""


class LayoutQuery(Subject, frozen=True):
    focus: Annotated[str, Meta(description="The id of an object to take out of its group.")] = ""


class GraphQuery(Subject, frozen=True):
    group: Annotated[str, Meta(description="Only the members of this box of the layout.")] = ""
    search: Annotated[str, Meta(description="Only objects with this text in their reference.")] = ""
    state: NodeState | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200
    after: Annotated[str, Meta(description="The last page's `continue`.")] = field(default="", name="continue")


class WhyQuery(Shape, frozen=True):
    ref: Annotated[str, Meta(description="[cluster:][namespace/]type/name")] = ""
    id: Annotated[str, Meta(description="Instead of `ref`: a node's id.")] = ""
    teardown: Annotated[str, Meta(description="Explain it as a step of this Teardown.")] = ""


class FindingsQuery(Shape, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200


class EventsQuery(Shape, frozen=True):
    teardown: Annotated[str, Meta(description="Also send `object` events for its scope.")] = ""


class Page(Shape, Generic[_Item], frozen=True):
    """`continue` is empty on the last page."""

    items: list[_Item]
    total: int
    next: str = field(name="continue")


class TeardownSummary(Shape, frozen=True):
    """`remedy` is that of its first blocker or wait, with which `message` may end."""

    name: str
    phase: Phase
    message: str
    targets: list[str]
    gone: int
    remaining: int
    created_at: str
    finished_at: str | None
    summary: str
    attention: Attention
    waiting_since: str | None
    remedy: str


class TeardownDetail(Shape, frozen=True):
    """`spec` and `status` are those of the Kubernetes object."""

    summary: TeardownSummary
    spec: dict[str, Any]
    status: dict[str, Any]


class Wait(Shape, frozen=True):
    ref: str
    reason: str


class PlanStep(Shape, frozen=True):
    """`after` holds a hundred waits at most."""

    ref: str
    action: Action
    reason: str
    after: list[Wait]
    destroys: str | None


class PlanBlocker(Shape, frozen=True):
    ref: str
    reason: str
    message: str


class PlanPage(Shape, frozen=True):
    """The steps that are left, each after those that it waits for."""

    digest: str
    steps: list[PlanStep]
    blockers: list[PlanBlocker]
    notes: list[str]
    total: int
    next: str = field(name="continue")


class ReplicaState(Shape, frozen=True):
    """While `hubError` is not empty, every answer of this replica is only what it last knew."""

    leading: bool
    hub_error: str


class Cluster(Shape, frozen=True):
    """`guarded` is null where the guard is off or the cluster cannot be read, and for the hub on a standby."""

    name: str
    state: Annotated[str, Meta(pattern="^(Ready|Unreachable|Unread|Ended)$")]
    error: str
    objects: int
    holds: int
    unchecked: list[str]
    host: str | None
    guarded: bool | None
    guard_message: str


class Remnant(Shape, frozen=True):
    """`volume` is a claim's PersistentVolume or a snapshot's content. `command` brings the object back, if need be."""

    name: str
    ref: str
    state: RemnantState
    reason: str
    external: str
    external_name: str
    teardown: str
    created_at: str
    volume: str
    command: str


class Node(Shape, frozen=True):
    """`action` and `reason` are the plan's, and null outside the scope. `trashes`: its volume goes to the trash."""

    id: str
    ref: str
    cluster: str
    namespace: str
    kind: str
    name: str
    state: NodeState
    action: Action | None
    reason: str | None
    destroys: str | None
    trashes: bool


class Edge(Shape, frozen=True, gc=False):
    """Reads as a sentence: source, relation, target. The source goes first unless `targetFirst`."""

    source: str
    target: str
    relation: str
    reason: str
    target_first: bool


class GraphPage(Shape, frozen=True):
    """Nodes by reference, and the edges that leave them. A `contains` edge comes with what is contained."""

    nodes: list[Node]
    edges: list[Edge]
    total: int
    next: str = field(name="continue")


class Box(Shape, frozen=True):
    """One object, given in `node`, or a group. `x` and `y` are its centre."""

    id: str
    title: str
    subtitle: str
    x: float
    y: float
    states: dict[NodeState, int]
    node: Node | None


class Line(Shape, frozen=True):
    """`count` edges between two boxes, and the commonest of their reasons. `points` run downwards."""

    source: str
    target: str
    relation: str
    reason: str
    count: int
    upwards: bool
    points: list[tuple[float, float]]


class Lane(Shape, frozen=True):
    cluster: str
    x: float
    width: float


class Layout(Shape, frozen=True):
    """A lane for each cluster. What goes first is on top."""

    width: float
    height: float
    box_width: float
    box_height: float
    objects: int
    hidden_lines: int
    lanes: list[Lane]
    boxes: list[Box]
    lines: list[Line]


class Cause(Shape, frozen=True):
    """`leaks` is what would be left behind if the finalizer were stripped. Causes with one `culprit` are one fault.

    `finalizer` is one that no controller is left to clear. With `abandons`, the remedy ends with `unwind abandon`.
    """

    ref: str
    reason: str
    message: str
    remedy: str
    leaks: str
    causes: tuple["Cause", ...]
    culprit: str
    finalizer: str
    abandons: bool


class Why(Shape, frozen=True):
    """The same as `unwind why -o json`. The leaves of the tree are the root causes."""

    ref: str
    state: Annotated[str, Meta(pattern="^(Terminating|Blocked|Waiting|Kept|Free|Gone)$")]
    causes: tuple[Cause, ...]


class Finding(Shape, frozen=True):
    """One root cause. It holds `count` objects, and `objects` are the first few. `since` is in Unix seconds.

    Of those objects, `waiting` only wait for the others. `atRisk` more would stick if they were deleted.
    """

    stage: FindingStage
    reason: str
    cluster: str
    ref: str
    message: str
    remedy: str
    leaks: str
    count: int
    objects: tuple[str, ...]
    since: float | None
    created: str | None = None
    waiting: int = 0
    at_risk: int = 0
    id: str = ""


class FindingQuery(Paging, frozen=True):
    id: Annotated[str, Meta(description="A finding's id.")] = ""


class HeldObject(Shape, frozen=True):
    """With `waiting`, it only waits for the finding's other objects, and `unwind abandon --alike` leaves it."""

    ref: str
    waiting: bool


class ClusterHolds(Shape, frozen=True):
    """What waits for a cluster that cannot be read: the objects that it was last known to need, and Teardowns."""

    objects: Page[HeldObject]
    teardowns: list[str]


class Findings(Shape, frozen=True):
    """The same as `unwind doctor -o json`, but with only the first `limit` of `total` findings."""

    findings: tuple[Finding, ...]
    unchecked: tuple[str, ...]
    total: int


class ObjectEvent(Shape, frozen=True):
    id: str
    ref: str
    state: NodeState


class Removed(Shape, frozen=True):
    kind: Annotated[str, Meta(pattern="^(teardown|cluster|remnant)$")]
    name: str


class Reset(Shape, frozen=True):
    """Fetch everything again. It opens each stream, and stands in for a burst of changes."""
