"""What holds an object, as a tree whose leaves are the root causes, the likeliest first."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from msgspec import Struct

from orchestrator.core.model.reasons import Reason

_SUMMARY_LENGTH = 700


class State(StrEnum):
    TERMINATING = "Terminating"
    BLOCKED = "Blocked"  # someone has to act
    WAITING = "Waiting"  # other objects go first, and nothing is wrong with them
    KEPT = "Kept"
    FREE = "Free"


class Why(StrEnum):
    """Like `Reason`, these names are public."""

    WAITS = "WaitsFor"
    CONTENTS = "Contents"
    FINALIZER = "Finalizer"
    IN_PROGRESS = "InProgress"
    KEPT = "Kept"
    MORE = "More"
    CONTROLLER_GONE = "ControllerGone"
    CONTROLLER_NOT_READY = "ControllerNotReady"
    LOST_RIGHTS = "ControllerLostRights"
    MISSING_CREDENTIALS = "MissingCredentials"
    MISSING_DEPENDENCY = "MissingDependency"
    DEAD_WEBHOOK = "DeadWebhook"
    DEAD_API = "DeadAPIService"
    FROZEN = "PodFreezesNamespace"
    HELD = "HeldByGuard"
    RELEASED = "ReleasedVolume"
    TRASH_OVERDUE = "TrashOverdue"
    UNFINISHED_RUN = "UnfinishedRun"
    STRANDED_RELEASE = "StrandedRelease"
    STRANDED_BINDING = "StrandedBinding"
    STRANDED_SNAPSHOT = "StrandedSnapshotContent"
    STRANDED_CLAIM = "StrandedClaim"


# What is known to hold an object comes before what is inferred from an absence, and both before a healthy wait.
_FIRST = (Why.FROZEN, Why.DEAD_API, Why.DEAD_WEBHOOK, Why.MISSING_CREDENTIALS, Why.LOST_RIGHTS)
_LAST = (Reason.DEPENDENT, Why.HELD, Why.MISSING_DEPENDENCY, Why.CONTROLLER_NOT_READY, Why.CONTROLLER_GONE)
_HEALTHY = (Why.KEPT, Why.FINALIZER, Why.IN_PROGRESS, Why.CONTENTS, Why.WAITS, Why.MORE)
_STRANDED = (Why.STRANDED_RELEASE, Why.STRANDED_BINDING, Why.STRANDED_SNAPSHOT, Why.STRANDED_CLAIM)
_LEFT = (*_STRANDED, Why.RELEASED, Why.TRASH_OVERDUE, Why.UNFINISHED_RUN)
_ORDER = (*_FIRST, *(reason for reason in Reason if reason not in _LAST), *_LAST, *_LEFT, *_HEALTHY)
_RANK = {reason: rank for rank, reason in enumerate(_ORDER)}
# A run that waits for one of these is doing well, unless that lasts.
ENDS_BY_ITSELF = frozenset({*_HEALTHY, Reason.NOT_SETTLED})


class Cause(Struct, frozen=True):
    """`message` is a whole sentence that names its own subject, so it can be shown without the tree around it."""

    ref: str
    reason: Why | Reason
    message: str
    remedy: str = ""
    leaks: str = ""  # what would be left behind if the finalizer were stripped
    causes: tuple["Cause", ...] = ()
    culprit: str = ""  # names a root cause that several objects share, where `ref` is only one of them
    finalizer: str = ""  # the one that no controller is left to clear
    abandons: bool = False  # the remedy ends with an `unwind abandon` command

    @property
    def key(self) -> str:
        """Within one cluster, causes with the same key are one fault."""
        return self.culprit or f"{self.reason} {self.ref}"

    @property
    def roots(self) -> list["Cause"]:
        return [root for cause in self.causes for root in cause.roots] or [self]

    @property
    def rank(self) -> int:
        return min(_RANK[root.reason] for root in self.roots)

    @property
    def is_fault(self) -> bool:
        """Whether someone has to act, because waiting will not fix it."""
        return self.rank < _RANK[_HEALTHY[0]]


class Explanation(Struct, frozen=True):
    ref: str
    state: State
    causes: tuple[Cause, ...] = ()

    @property
    def roots(self) -> list[Cause]:
        return list(ranked(root for cause in self.causes for root in cause.roots if root.reason is not Why.MORE))

    @property
    def summary(self) -> str:
        """One line: the likeliest root cause, and its remedy."""
        if not (roots := self.roots):
            return f"nothing holds {self.ref}"
        # A message may quote a server at any length. A remedy is a command, and is never cut.
        message = " ".join(roots[0].message.split())
        if len(message) > _SUMMARY_LENGTH:
            message = message[: _SUMMARY_LENGTH - 3] + "..."
        return "; ".join(filter(None, (message, " ".join(roots[0].remedy.splitlines()))))

    def walk(self) -> Iterator[tuple[int, Cause]]:
        """Every cause with its depth, in the order in which to print them."""
        pending = [(0, cause) for cause in reversed(self.causes)]
        while pending:
            depth, cause = pending.pop()
            yield depth, cause
            pending += [(depth + 1, child) for child in reversed(cause.causes)]


def ranked(causes: Iterable[Cause]) -> tuple[Cause, ...]:
    return tuple(sorted(dict.fromkeys(causes), key=lambda cause: cause.rank))
