"""Finds keys: the Secrets, such as a database's password, that may be needed to read a volume which the run keeps."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from orchestrator.core.graph.cross_namespace import is_beside
from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.model.links import Id, Strength, Tie, identify
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.records import Edge, External, Record, Trait
from orchestrator.core.model.stamps import KeyStamp
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.scope import Kept, Key, Scope
from orchestrator.core.planner.survival import Survival

SECRET = ("", "Secret")


class _Found(NamedTuple):
    secret: Record
    why: Kept
    keeps: bool = True  # the evidence is strong enough to keep it; otherwise its deletion only needs consent


class VolumeKeys:
    """Answers one question. `kept` is what the run keeps for other reasons."""

    def __init__(self, edges: EdgeCache, policies: Policies, scope: Scope, kept: Container[Id]) -> None:
        self._edges = edges
        self._policies = policies
        self._members = scope.members
        self._ending = scope.ending
        # An owner's finalizer has let these go. By then it is too late to keep its other children from the collector.
        self._released = scope.consented - scope.members.keys()
        self._kept = kept
        self._seen: set[tuple[Id, bool]] = set()
        self.searched: set[Id] = set()  # the objects among whose Secrets it has looked for keys

    def secrets_to_keep(self) -> list[tuple[Record, Kept]]:
        """Returns the Secrets in the scope that the run must keep so that a kept volume stays readable, and why."""
        found = [key for claim in self._outliving_claims() for key in self._keys_of(claim)]
        found += [key for member in self._members.values() for key in self._stamped(member.record)]
        return [(key.secret, key.why) for key in found if key.keeps and self._is_keepable(key.secret)]

    def lost(self, survival: Survival) -> dict[Id, External]:
        """Returns the keys that go, by this run or with their cluster, although their volume's bytes last."""
        claims = (claim for claim in self._outliving_claims() if survival.loss(claim) is None)
        return {
            key.secret.id: External("key", data=True, evidence=key.why.reason)
            for claim in claims
            for key in self._keys_of(claim)
            if self._is_wanted(key.secret) and self._goes(key.secret)
        }

    def _outliving_claims(self) -> list[Record]:
        """Returns the claims, in the scope or used by its workloads, whose data remains after the run."""
        records = [member.record for member in self._members.values()]
        used = (e.target for r in records if Trait.WORKLOAD in r.traits for e in self._edges.of(r).dependencies)
        claims = {
            record.id: record for record in (*records, *used) if record.stored_in and record.id not in self._released
        }
        return list(filter(self._outlives, claims.values()))

    def _keys_of(self, claim: Record) -> Iterator[_Found]:
        """Yields the Secrets that may be needed to read a claim's data: those of its volume, users and owners."""
        volume = self._policies.fate(claim).holder or claim
        by_choice = any((self._policies.policy(end) or Policy.DELETE) > Policy.DELETE for end in (claim, volume))

        def why(how: str, path: tuple[Record, ...]) -> Kept:
            reason = f"{how}, and it may be needed to open {claim.ref}, whose data is kept"
            return Kept(reason, own=True, key=Key(volume.uid, tuple(record.id for record in path)))

        if claim.id in self._members:
            self.searched.add(volume.id)
            yield from (_Found(secret, why(f"{volume.ref} uses it", (claim,))) for secret in self._required(volume))
        # That a workload reads a Secret is too little to keep a Namespace for, unless someone asked to keep the data.
        reading_keeps = not any(each.id in self._members for each in self._edges.graph.containers(claim))
        for path in self._family(claim, by_choice):
            member = path[-1]
            self.searched.add(member.id)
            found = [(edge.source, "made", True) for edge in self._edges.of(member).parts if _generates(edge)]
            if Trait.WORKLOAD in member.traits and member.id in self._members:
                found += [(secret, "reads", reading_keeps) for secret in self._required(member)]
            for secret, verb, is_strong in found:
                if by_choice or not self._is_picked(secret):
                    keeps = by_choice or (is_strong and not self._is_erased_regardless(secret))
                    yield _Found(secret, why(f"{member.ref} {verb} it", path), keeps)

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

    def _stamped(self, secret: Record) -> Iterator[_Found]:
        """Yields a Secret if its stamp names a volume that stays. The objects that once linked the two may be gone."""
        if isinstance(secret.stamp, KeyStamp):
            volume = self._edges.graph.records.get(identify(secret.cluster, secret.stamp.opens))
            if volume and self._outlives(volume):
                reason = f"it may be needed to open {volume.ref}, whose data is kept"
                yield _Found(secret, Kept(reason, own=True, key=Key(volume.uid)))

    def _required(self, record: Record) -> Iterator[Record]:
        return (edge.target for edge in self._edges.of(record).dependencies if edge.link.strength >= Strength.VITAL)

    def _outlives(self, data: Record) -> bool:
        """Whether this claim's or volume's data remains after the run. Data that goes to the trash does not count."""
        fate = self._policies.fate(data)
        stays = data.id not in self._members or data.id in self._kept
        if fate.trashed and not stays:
            return False  # its keys are in the backup, which is kept for as long as the volume
        if self._policies.policy(data) is Policy.PROTECT and not stays:
            return False  # the run is refused, and its plan must not promise to keep what goes once that is lifted
        return stays or bool(fate.survives) or self._policies.policy(data) is Policy.ORPHAN

    def _is_picked(self, secret: Record) -> bool:
        """Whether the user made this very Secret a target. Naming its release does not."""
        member = self._members.get(secret.id)
        return member is not None and member.named and member.origin.target.release is None

    def _is_erased_regardless(self, secret: Record) -> bool:
        """Whether an operator deletes it along with an object in the scope, and has no switch to leave it."""
        erasers = (edge.target for edge in self._edges.of(secret).owners if edge.link.tie is Tie.FINALIZER)
        return any(owner.id in self._members and owner.detach is None for owner in erasers)

    def _is_keepable(self, secret: Record) -> bool:
        return secret.id in self._members and self._is_wanted(secret)

    def _is_wanted(self, secret: Record) -> bool:
        """Whether it is a Secret that no policy lets go."""
        return secret.type.key == SECRET and Policy.DELETE not in (secret.secret_policy, self._policies.policy(secret))

    def _goes(self, secret: Record) -> bool:
        """Whether the Secret is deleted, by this run or with its cluster."""
        if secret.id in self._members:
            return secret.id not in self._kept
        return secret.cluster in self._ending


def _generates(edge: Edge) -> bool:
    """Whether the owner may have generated its part. An applier only copies Secrets from its source."""
    return edge.link.tie is not Tie.FINALIZER or edge.target.is_data
