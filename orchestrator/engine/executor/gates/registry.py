"""Lists the gates, and asks them in order. A new reason to wait is a module in this package and a line in `GATES`."""

from collections.abc import Callable

from orchestrator.engine.executor.gates.backup import BackupGate
from orchestrator.engine.executor.gates.freshness import FreshnessGate
from orchestrator.engine.executor.gates.gate import Answer, Attempt, Gate, RunContext, Waiting
from orchestrator.engine.executor.gates.hooks import HookGate
from orchestrator.engine.executor.gates.settling import SettlingGate
from orchestrator.engine.executor.gates.volumes import VolumeGate

# A long wait comes before the reads that it would outdate, and the backup after the reads that find more to save.
GATES: tuple[type[Gate], ...] = (
    HookGate,
    SettlingGate,
    VolumeGate,
    FreshnessGate,
    BackupGate,
)


class Gates:
    """The gates of one run. Each method returns the answer of the first gate that is not ready."""

    def __init__(self, run: RunContext) -> None:
        self._gates = [kind(run) for kind in GATES]

    def before_steps(self) -> Answer:
        return next(filter(None, (gate.before_steps() for gate in self._gates)), None)

    def before_write(self, attempt: Attempt) -> tuple[Gate, Answer] | None:
        return self._first_closed(lambda gate: gate.before_write(attempt))

    def before_delete(self, attempt: Attempt) -> tuple[Gate, Answer] | None:
        return self._first_closed(lambda gate: gate.before_delete(attempt))

    def before_done(self) -> Waiting | None:
        return next(filter(None, (gate.before_done() for gate in self._gates)), None)

    def let_delete_through(self, attempt: Attempt) -> bool:
        """Whether a DELETE that is about to be sent still may be."""
        answers = (gate.before_delete(attempt) for gate in self._gates)
        return all(answer is None or (isinstance(answer, Waiting) and answer.optional) for answer in answers)

    def _first_closed(self, ask: Callable[[Gate], Answer]) -> tuple[Gate, Answer] | None:
        for gate in self._gates:
            if answer := ask(gate):
                return gate, answer
        return None
