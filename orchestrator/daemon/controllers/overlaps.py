"""Where Teardowns overlap, the safest policy wins. Consent is never shared."""

from orchestrator.engine.run import Run


class Overlaps:
    """No run may write while another is `joining`, since what that one keeps is not yet known."""

    def __init__(self) -> None:
        self._joining: set[str] = set()
        self._runs: dict[str, Run] = {}
        self._honoured: dict[str, dict[str, int]] = {}

    def expect(self, uid: str) -> None:
        self._joining.add(uid)

    def join(self, uid: str, run: Run) -> None:
        self.leave(uid)
        self._runs[uid], self._honoured[uid] = run, {}

    def leave(self, uid: str) -> None:
        if uid in self._runs:
            del self._runs[uid], self._honoured[uid]
            for honoured in self._honoured.values():
                honoured.pop(uid, None)
        if uid in self._joining:
            self._joining.remove(uid)
            for run in self._runs.values() if not self._joining else ():
                run.wake()

    def honour(self, uid: str) -> bool:
        """Give one run the others' safer policies as they stand now. False while some cannot be known."""
        course, honoured = self._runs[uid].course, self._honoured[uid]
        for other, run in self._runs.items():
            safeguards = run.course.plan.safeguards if other != uid else None
            if safeguards and honoured.get(other) != run.course.replans:
                honoured[other] = run.course.replans
                course.honour(safeguards)
        return not self._joining

    def hand_over(self, uid: str) -> None:
        """Before a run ends, the others take its safer policies for good."""
        if uid in self._runs and self._runs[uid].course.plan.safeguards:
            for other in self._runs:
                self.honour(other)
                self._runs[other].wake()
