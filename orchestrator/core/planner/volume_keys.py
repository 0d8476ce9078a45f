"""Finds keys: the Secrets, such as a database's password, that may be needed to read a volume which the run keeps."""

from collections.abc import Container, Iterator

from orchestrator.core.graph.claims import is_beside
from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.model.links import Id, Strength, Tie, identify
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.scope import Kept, Key, Scope

_SECRET = ("", "Secret")


class VolumeKeys:
    """`kept` is what the run keeps for other reasons."""

    def __init__(self, edges: EdgeCache, policies: Policies, reach: Scope, kept: Container[Id]) -> None:
        self._edges, self._policies, self._members, self._kept = edges, policies, reach.members, kept
        self._seen: set[tuple[Id, bool]] = set()

    def find(self) -> list[tuple[Record, Kept]]:
        records = [member.record for member in self._members.values()]
        used = (e.target for r in records if Trait.WORKLOAD in r.traits for e in self._edges.of(r).dependencies)
        claims = {record.id: record for record in (*records, *used) if record.stored_in}
        found = [key for claim in claims.values() if self._outlives(claim) for key in self._keys_of(claim)]
        found += [key for record in records for key in self._stamped(record)]
        return [(secret, kept) for secret, kept in found if self._is_keepable(secret)]

    def _keys_of(self, claim: Record) -> Iterator[tuple[Record, Kept]]:
        volume = self._policies.fate(claim).holder or claim
        by_choice = any((self._policies.policy(end) or Policy.DELETE) > Policy.DELETE for end in (claim, volume))

        def kept(how: str, path: tuple[Record, ...]) -> Kept:
            reason = f"{how}, and it may be needed to open {claim.ref}, whose data is kept"
            return Kept(reason, own=True, key=Key(volume.uid, tuple(record.id for record in path)))

        if claim.id in self._members:
            yield from ((secret, kept(f"{volume.ref} uses it", (claim,))) for secret in self._required(volume))
        # That a workload reads a Secret is too little to keep a Namespace for, unless someone asked to keep the data.
        guesses = by_choice or not any(each.id in self._members for each in self._edges.graph.containers(claim))
        for path in self._family(claim, by_choice):
            member = path[-1]
            found = [(edge.source, "made") for edge in self._edges.of(member).parts if _generates(edge)]
            if guesses and Trait.WORKLOAD in member.traits and member.id in self._members:
                found += [(secret, "reads") for secret in self._required(member)]
            for secret, verb in found:
                if by_choice or not self._is_picked(secret):
                    yield secret, kept(f"{member.ref} {verb} it", path)

    def _family(self, claim: Record, by_choice: bool) -> Iterator[tuple[Record, ...]]:
        """Yields a path from the claim to itself, to each workload that uses it, and to each owner of those."""
        users = (edge.source for edge in self._edges.of(claim).dependents if Trait.WORKLOAD in edge.source.traits)
        paths: list[tuple[Record, ...]] = [(claim,), *((claim, user) for user in users if is_beside(user, claim))]
        for path in paths:
            member = path[-1]
            if (member.id, by_choice) not in self._seen and member.secret_policy is not Policy.DELETE:
                self._seen.add((member.id, by_choice))
                yield path
                owners = (edge.target for edge in self._edges.of(member).owners if _generates(edge))
                paths += [(*path, owner) for owner in owners if is_beside(owner, member)]

    def _stamped(self, secret: Record) -> Iterator[tuple[Record, Kept]]:
        """Yields a Secret if its stamp names a volume that stays. The objects that once linked the two may be gone."""
        if secret.stamp and secret.stamp.opens:
            volume = self._edges.graph.records.get(identify(secret.cluster, secret.stamp.opens))
            if volume and self._outlives(volume):
                reason = f"it may be needed to open {volume.ref}, whose data is kept"
                yield secret, Kept(reason, own=True, key=Key(volume.uid))

    def _required(self, record: Record) -> Iterator[Record]:
        return (edge.target for edge in self._edges.of(record).dependencies if edge.link.strength >= Strength.VITAL)

    def _outlives(self, data: Record) -> bool:
        fate = self._policies.fate(data)
        stays = data.id not in self._members or data.id in self._kept
        return stays or bool(fate.survives) or self._policies.policy(data) is Policy.ORPHAN

    def _is_picked(self, secret: Record) -> bool:
        """Whether the user made this very Secret a target. Naming its release does not."""
        member = self._members.get(secret.id)
        return member is not None and member.named and member.origin.target.release is None

    def _is_keepable(self, secret: Record) -> bool:
        if secret.type.key != _SECRET or secret.id not in self._members:
            return False
        return Policy.DELETE not in (secret.secret_policy, self._policies.policy(secret))


def _generates(edge: Edge) -> bool:
    """Whether the owner may have generated its part. An applier only copies Secrets from its source."""
    return edge.link.tie is not Tie.FINALIZER
