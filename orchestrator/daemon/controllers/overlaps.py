"""Where Teardowns overlap, the safest policy wins. Consent is never shared."""

import copy
from contextlib import suppress

from orchestrator.core.model.references import InputError
from orchestrator.core.model.request import Memory
from orchestrator.daemon.controllers.checkpoint import Checkpoint
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.run import Run
from orchestrator.engine.teardown_spec import make_request, read_teardown_spec, resolve_some
from orchestrator.kube.client import Object


class Overlaps:
    """No run may write while another is `expect`ed, since what that one keeps is not yet known."""

    def __init__(self, clusters: ClusterSet) -> None:
        self._clusters = clusters
        self._expected: set[str] = set()
        self._turned_away: set[str] = set()
        self._runs: dict[str, Run] = {}
        self._honoured: dict[str, dict[str, int]] = {}

    def expect(self, uid: str) -> None:
        self._expected.add(uid)

    def join(self, uid: str, run: Run) -> None:
        """The run follows the graph until it leaves, or another joins in its place."""
        self.leave(uid)
        self._runs[uid], self._honoured[uid] = run.__enter__(), {}

    def stand_in(self, teardown: Object, checkpoint: Checkpoint | None) -> None:
        """Speak for a Teardown that has no run here, as far as its spec can be understood."""
        uid = teardown["metadata"]["uid"]
        self.leave(uid)
        with suppress(InputError):
            spec = read_teardown_spec(teardown["spec"])
            if spec.retain or spec.orphan or self._clusters.policies.objects:
                self.join(uid, preview_run(self._clusters, teardown, checkpoint))

    def leave(self, uid: str) -> None:
        if uid in self._runs:
            self._runs.pop(uid).__exit__()
            del self._honoured[uid]
            for honoured in self._honoured.values():
                honoured.pop(uid, None)
        if uid in self._expected:
            self._expected.remove(uid)
            while self._turned_away and not self._expected:
                if run := self._runs.get(self._turned_away.pop()):
                    run.wake()

    def allows(self, uid: str) -> bool:
        """Whether a run may write now. If not, it is woken when it may."""
        if self._expected:
            self._turned_away.add(uid)
            return False
        self.honour(uid)
        return True

    def honour(self, uid: str) -> None:
        """Give one run the others' safer policies as they stand now."""
        state, honoured = self._runs[uid].state, self._honoured[uid]
        for other, run in self._runs.items():
            safeguards = run.state.plan.safeguards if other != uid else None
            if safeguards and honoured.get(other) != run.state.replans:
                honoured[other] = run.state.replans
                state.honour(safeguards)

    def hand_over(self, uid: str) -> None:
        """Before a run ends, the others take its safer policies for good."""
        if uid in self._runs and self._runs[uid].state.plan.safeguards:
            for other in self._runs:
                self.honour(other)
                self._runs[other].wake()


def preview_run(clusters: ClusterSet, teardown: Object, checkpoint: Checkpoint | None) -> Run:
    """A run to plan with, and never to carry out: what it cannot understand it leaves out. Raises InputError."""
    spec = read_teardown_spec(teardown["spec"])
    targets = checkpoint.targets if checkpoint else resolve_some(clusters, (target.wanted for target in spec.targets))
    request = make_request(clusters, spec, targets, teardown=teardown["metadata"]["name"])
    return Run(clusters, request, copy.deepcopy(checkpoint.memory) if checkpoint else Memory())
