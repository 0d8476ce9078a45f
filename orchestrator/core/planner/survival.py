"""Says whether the bytes of data that is meant to survive would outlast a run.

They do only if the run neither destroys what they are stored in, nor empties them from inside. Keys are the third
condition: see `volume_keys`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from functools import cached_property
from itertools import product

from msgspec import Struct

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.storage import CLAIM, claims_of, same_data, stores_of, volume_of
from orchestrator.core.model.links import Id, Strength
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.records import Record
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.history import History
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.scope import Scope
from orchestrator.core.planner.verdict import Verdict, verdict


class LossKind(Enum):
    STORE_DESTROYED = auto()
    EMPTIED = auto()
    CLUSTER_ENDS = auto()
    UNFINISHED = auto()
    CANNOT_PURGE = auto()  # only for the trash: nothing could bind or erase the volume afterwards


class Loss(Struct, frozen=True):
    """Why data would not outlast the run."""

    cause: LossKind
    culprit: Record  # the object whose deletion loses the data
    message: str


def destroyed_with(store: Record) -> Loss:
    return Loss(LossKind.STORE_DESTROYED, store, f"it is stored in {store.ref}, which is destroyed")


def emptied_by(emptier: Record) -> Loss:
    how = emptier.external.empties if emptier.external else ""
    return Loss(LossKind.EMPTIED, emptier, f"deleting {emptier.ref} {how or 'erases data inside it'}")


class Survival:
    """Answers for one scope."""

    def __init__(self, edges: EdgeCache, policies: Policies, scope: Scope, history: History) -> None:
        self._edges = edges
        self._policies = policies
        self._scope = scope
        self._history = history
        self._claims: dict[Id, list[Record]] = {}
        self._destroyed: dict[Id, bool] = {}

    def loss(self, record: Record) -> Loss | None:
        """Returns why the object's data would be lost even if its own deletion spared it, as Retain spares a volume."""
        volume = volume_of(self._edges, record) or record
        if record.external and record.external.unfinished and self._scope.dying(record):
            return Loss(LossKind.UNFINISHED, record, record.external.unfinished)
        if volume.external and volume.external.on_node and record.cluster in self._scope.ending:
            return Loss(
                LossKind.CLUSTER_ENDS, record, f"it is on a node's disk, which goes with cluster {record.cluster}"
            )
        if emptier := self._emptiers.get(volume.id):
            return emptied_by(emptier)
        if store := next(filter(self.is_destroyed, self._stores_above(record)), None):
            return destroyed_with(store)
        return self.loss_in_trash(record) if self._policies.fate(record).trashed else None

    def loss_in_trash(self, claim: Record) -> Loss | None:
        """Returns why a claim's volume could not be brought back from the trash, or purged."""
        volume = volume_of(self._edges, claim)
        if volume is None:
            return None
        if claim.cluster in self._scope.ending:
            return Loss(LossKind.CANNOT_PURGE, claim, f"its volume goes with cluster {claim.cluster}")
        for edge in self._edges.of(volume).dependencies:
            if edge.link.strength >= Strength.VITAL and self._scope.dying(edge.target):
                return Loss(LossKind.CANNOT_PURGE, edge.target, f"its volume needs {edge.target.ref}, which goes")
        if self._policies.fate(claim).trashed and self._scope.dying(volume):
            return Loss(LossKind.CANNOT_PURGE, volume, f"{volume.ref} is deleted too")
        return None

    def is_destroyed(self, store: Record) -> bool:
        """Whether the run destroys what is stored in this object. A server's data lasts if all its claims are kept."""
        if store.id not in self._destroyed:
            self._destroyed[store.id] = self._goes(store) and not self._data_outlasts(store)
        return self._destroyed[store.id]

    def loss_at_purge(self, store: Record) -> Loss | None:
        """Returns why what is stored in this object would outlast the run only until the trash is purged."""
        if not self._goes(store) or self.is_destroyed(store):
            return None
        for claim in (store, *self.claims_of(store)):
            fate = self._policies.fate(claim)
            if fate.trashed and fate.holder and self._scope.dying(claim):
                return Loss(
                    LossKind.STORE_DESTROYED, claim, f"it is stored in {claim.ref}, whose volume goes to the trash"
                )
        return None

    def is_kept(self, claim: Record) -> bool:
        """Whether a policy keeps a claim's data, or the plan would show it as surviving."""
        if claim.id in self._scope.kept or self.is_wanted(claim) or self._policies.shared_trash(claim):
            return True
        return claim.id in self._scope.members and bool(self._policies.fate(claim).survives)

    def is_wanted(self, record: Record) -> bool:
        """Whether a policy keeps the object's data."""
        return self.strongest_verdict(record).by_policy

    def strongest_verdict(self, record: Record) -> Verdict:
        """Judges an object's data. A claim and its volume stand for the same data, so a policy on either counts."""
        verdicts = (verdict(self._policies, each) for each in same_data(self._edges, record))
        return max(verdicts, key=lambda each: (each.forbids, each.by_policy))

    def switches(self) -> dict[Id, Ruling]:
        """Gives Orphan to each object that would empty a kept claim, and that has a switch to prevent that."""
        found: dict[Id, Ruling] = {}
        for contents, claims in self._contents_of_claims:
            if kept := list(filter(self.is_kept, claims)):
                is_trashed = all(self._policies.fate(claim).trashed for claim in kept)
                trash = self._edges.request.trash if is_trashed else ""
                ruling = Ruling(Policy.ORPHAN, f"{kept[0].ref}, in which it is stored", Level.RUN, trash=trash)
                found |= {record.id: ruling for record in contents if _can_be_spared(record)}
        return found

    def emptied_claims(self) -> Iterator[tuple[Record, Record]]:
        """Yields each claim inside which the run erases data, with one object of each type whose deletion does that."""
        for contents, claims in self._contents_of_claims:
            emptiers = {record.type.key: record for record in reversed(contents) if self._erases_data(record)}
            yield from product(emptiers.values(), claims)

    def claims_of(self, server: Record) -> list[Record]:
        if server.id not in self._claims:
            self._claims[server.id] = claims_of(self._edges, server)
        return self._claims[server.id]

    @cached_property
    def _emptiers(self) -> Mapping[Id, Record]:
        """Maps each volume, or unbound claim, to an object that the run deletes or has deleted, and that empties it."""
        records = self._edges.graph.records
        pairs = [(step.record, records.get(id)) for step in self._history.gone.values() for id in step.erased_claims]
        pairs += self.emptied_claims()
        return {(volume_of(self._edges, claim) or claim).id: record for record, claim in pairs if claim}

    def _goes(self, store: Record) -> bool:
        """Whether the run deletes this store, and it has or may have an external resource behind it."""
        return self._scope.dying(store) and bool(store.external or store.is_unknown)

    def _data_outlasts(self, server: Record) -> bool:
        """Whether a server's data outlasts the server: what is behind it survives, or all its claims are kept."""
        if server.external and server.external.empties:
            return False
        claims = self.claims_of(server)
        return bool(self._policies.fate(server).survives or (claims and all(map(self.is_kept, claims))))

    def _erases_data(self, record: Record) -> bool:
        """Whether deleting the object erases data: it wipes its claims, or it is data that will not survive."""
        if record.external and record.external.empties:
            return True
        return record.is_data and not self._policies.fate(record).survives

    @cached_property
    def _contents_of_claims(self) -> list[tuple[list[Record], list[Record]]]:
        """For each server, returns the dying objects whose data is inside its claims, and those claims.

        Dropping one database of a server that stays is routine, so the server or the claim must be in the scope.
        """
        scope = self._scope
        contents: dict[Id, list[Record]] = defaultdict(list)
        for member in scope.members.values():
            record = member.record
            if record.external and not record.stored_in and scope.dying(record):
                for server in self._servers_of(record):
                    contents[server.id].append(record)
        found = []
        for id, inside in contents.items():
            server = self._edges.graph.records[id]
            claims = [claim for claim in self.claims_of(server) if scope.dying(server) or claim.id in scope.members]
            found.append((inside, claims))
        return found

    def _servers_of(self, record: Record) -> Iterator[Record]:
        """Yields the servers in which deleting the object erases something. A server may be its own."""
        if record.external and record.external.empties:
            yield record
        if any(edge.link.encloses for edge in stores_of(self._edges, record)):
            yield from self._stores_above(record)

    def _stores_above(self, record: Record) -> Iterator[Record]:
        """Yields what the object's data is stored in, at any depth, down to but not including a server's claims."""

        def stores(inner: Record) -> Iterator[Record]:
            found = (edge.target for edge in stores_of(self._edges, inner))
            return (store for store in found if store.type.key != CLAIM)

        return (store for store in walk([record], stores) if store.id != record.id)


def _can_be_spared(record: Record) -> bool:
    return record.external is not None and record.external.orphan is not None and not record.external.empties
