"""The one interface by which anything makes a run wait. A gate answers that it is ready, waiting or blocked.

After a restart, a gate knows nothing, and starts closed. It opens only on what it reads again, from the cluster or the
backup, or once the whole of its time has passed in this process. So killing a run never shortens a wait.
"""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec import Struct

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Blocker, Step
from orchestrator.core.model.request import Target
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.patches import Switching
from orchestrator.engine.executor.planner import Planner
from orchestrator.engine.executor.trash import TrashClock
from orchestrator.engine.executor.writes import Writes


class Waiting(Struct, frozen=True):
    """The run does the `work`, and then asks again."""

    work: Callable[[], Coroutine[Any, Any, None]]
    message: str = ""  # only a long wait has one: the user is told, and the step gives up its slot meanwhile
    ref: str = ""  # the object that it waits for, if that is not the step's own
    optional: bool = False  # a DELETE that is already on its way is not withdrawn for it


Answer = Waiting | Blocker | None  # None: the gate is ready


@dataclass
class RunContext:
    """What a run shares with its gates and its steps."""

    clusters: ClusterSet
    planner: Planner
    writes: Writes
    may_write: Callable[[], bool]
    # Deletes one object ahead of the steps, in a run of its own, and returns the blockers that prevented that.
    delete_first: Callable[[Target], Awaitable[list[Blocker]]]
    recorder: Recorder | None = None
    created: set[Id] = field(default_factory=set)  # the objects that the run itself has made
    trash_clock: TrashClock = field(default_factory=TrashClock)

    @cached_property
    def switching(self) -> Switching:
        return Switching(self.clusters, self.writes, self.note)

    def note(self, message: str) -> None:
        """Tells the user something that stops nothing."""
        self.clusters.monitor.noted(message, self.planner.state.request.teardown)


@dataclass(slots=True)
class Attempt:
    """One attempt at a step, from when it is handed out until its DELETE is sent or it is handed back."""

    step: Step  # as the latest plan has it
    give_up_slot: Callable[[], None]
    waits: "dict[Gate, int]" = field(default_factory=dict)  # how often each gate has made it wait
    retries: int = 0  # DELETEs and releases that met a change, and were sent again
    idle_conflicts: int = 0  # of those, the conflicts with a change that no plan reads
    has_restored: bool = False
    has_released_children: bool = False
    is_over: bool = False
    awaited_change: str = ""  # the switch that it waits to see applied

    @property
    def id(self) -> Id:
        return self.step.record.id


class Gate:
    """A gate overrides the moments that it guards. Asking is cheap, and changes nothing."""

    def __init__(self, run: RunContext) -> None:
        self.run = run
        self.state = run.planner.state

    def before_steps(self) -> Answer:
        """May any step be handed out? The run cancels the work of a wait if the gate opens meanwhile."""
        return None

    def before_write(self, attempt: Attempt) -> Answer:
        """May the step make its next pre-delete write?"""
        return None

    def before_delete(self, attempt: Attempt) -> Answer:
        """May the step send its DELETE? It is asked once more just before the request's bytes are sent."""
        return None

    def before_done(self) -> Waiting | None:
        """May a run whose objects are all gone say that it is done?"""
        return None
