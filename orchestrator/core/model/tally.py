"""Counts a plan's objects, so that the plan, a run's last line and a Teardown's status all say the same."""

from collections.abc import Iterable

from msgspec import Struct

from orchestrator.core.model.plan import Action, Step
from orchestrator.core.model.references import NAMESPACE


class Tally(Struct):
    deleted: int = 0  # the run waits to see each of these gone
    destroyed: int = 0  # of the deleted, those that hold data, or may
    orphaned: int = 0  # of the deleted, those whose external resource stays
    trashed: int = 0  # of the deleted, the claims whose volume goes to the trash
    with_namespace: int = 0
    with_host: int = 0
    kept: int = 0

    def describe(self, verb: str) -> str:
        """Returns text such as "9 objects to delete (1 with data), plus 40 with their Namespace"."""
        text = (
            f"{self.deleted:,} object{'' if self.deleted == 1 else 's'} {verb}" if self.deleted else f"Nothing {verb}"
        )
        if details := _counted({"with data": self.destroyed, "orphaned": self.orphaned, "trashed": self.trashed}):
            text += f" ({details})"
        if along := _counted({"with their Namespace": self.with_namespace, "with their cluster": self.with_host}):
            text += f", plus {along}"
        return f"{text}; {self.kept:,} kept" if self.kept else text


def tally(steps: Iterable[Step]) -> Tally:
    """Counts the steps by what happens to their objects."""
    counts = Tally()
    for step in steps:
        if step.removes:
            counts.deleted += 1
            counts.destroyed += step.data_at_risk is not None
            counts.orphaned += step.action is Action.ORPHAN and not step.trashes
            counts.trashed += step.trashes
        elif step.container is None:
            counts.kept += 1
        elif step.container.type.key == NAMESPACE and step.container.cluster == step.record.cluster:
            counts.with_namespace += 1
        else:
            counts.with_host += 1
    return counts


def _counted(numbers: dict[str, int]) -> str:
    return " and ".join(f"{number:,} {what}" for what, number in numbers.items() if number)
