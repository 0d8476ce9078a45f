"""Says whether `--ignore-dependent` can accept the loss of kept data, and what to change where it cannot.

A policy binds every run, and a flag binds its own. So a flag gives up only the data that another flag keeps.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

from orchestrator.core.graph.cross_namespace import reaches_out
from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.storage import same_data, volume_of
from orchestrator.core.model.commands import kubectl, kubectl_in
from orchestrator.core.model.links import Id
from orchestrator.core.model.policy_types import POLICY_ANNOTATION, Policy, Ruling
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.verdict import verdict


class Waivers:
    """Answers for one request. `floors` are the policies that its run has taken over from owners and other runs."""

    def __init__(self, edges: EdgeCache, floors: Mapping[Id, Ruling]) -> None:
        self._edges = edges
        self._floors = floors

    def is_waived(self, data: Record, culprit: Record) -> bool:
        """Whether the user has accepted, and may accept, that deleting `culprit` loses this data."""
        waived = self._edges.cross_namespace.waived
        return any(each.id in waived for each in same_data(self._edges, data)) and self.can_waive(data, culprit)

    def can_waive(self, data: Record, culprit: Record) -> bool:
        # Anyone can say in their own namespace that their data is in someone else's server. A volume's word is firm.
        is_hearsay = reaches_out(volume_of(self._edges, data) or data, culprit)
        return is_hearsay or not self.kept_by_policy(data)

    def how_to_give_up(self, data: Record) -> str:
        """Returns the remedy that changes each policy which keeps the data, so that none does."""
        kept = self.kept_by_policy(data)
        if floor := next((self._floors[each.id] for each in kept if each.id in self._floors), None):
            return f"start a new run, since this one keeps to {floor} until it ends"
        carriers = [carrier for each in kept for carrier in self._carriers(each)]
        commands = dict.fromkeys(command for carrier in carriers for command in self._commands(carrier))
        return f"give up its data by changing the policy: {' && '.join(commands)}"

    def kept_by_policy(self, data: Record) -> list[Record]:
        """Returns the object, or its claim or volume, if a policy would keep its data without the run's flags."""
        return [each for each in same_data(self._edges, data) if verdict(self._policies, each).by_policy]

    @cached_property
    def _policies(self) -> Policies:
        return Policies(self._edges, self._floors, with_flags=False)

    def _carriers(self, record: Record) -> Iterator[Record]:
        """Yields the objects on which to change the policy: this one, and each controller whose Retain covers it."""
        if self._policies.policy(record) in (Policy.ORPHAN, Policy.RETAIN):
            yield record
        if self._policies.inheritance.inherited(record).retain:
            controllers = (edge.target for edge in self._policies.inheritance.chain(record))
            yield from (each for each in controllers if self._policies.policy(each) is Policy.RETAIN)

    def _commands(self, record: Record) -> Iterator[str]:
        """An object's own Delete outranks all that keeps it, except a keep marker and an enforced rule."""
        keeping = [ruling for ruling in record.rulings if ruling.policy > Policy.DELETE]
        for key in (ruling.marked_with[0] for ruling in keeping if ruling.marked_with):
            yield kubectl("label" if key in record.labels else "annotate", record, f"{key}-")
        if any(ruling.enforce for ruling in keeping):
            yield kubectl_in(HUB, "edit", "deletionpolicies.unwind.dev")
        yield kubectl("annotate", record, f"{POLICY_ANNOTATION}={Policy.DELETE}", "--overwrite")
