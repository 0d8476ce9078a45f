"""What a run was asked to do, and what it must remember as the objects it was asked about disappear."""

import shlex
from enum import StrEnum

from msgspec import Struct

from orchestrator.core.model.links import Id
from orchestrator.core.model.policy_types import Ruling
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, NAMESPACE, Ref, Type, escape_ref
from orchestrator.core.model.release import Release
from orchestrator.core.model.selectors import Selector

_SPEC_FIELDS = {
    "--delete-data": "spec.deleteData: true",
    "--destroy": "spec.destroy: [{}]",
    "--trash": "spec.trash: {}",
    "--lift-protection": "spec.liftProtection: true",
    "--with-dependents": "spec.dependents: Delete",
    "--with-releases": "spec.withReleases: true",
    "--with-claims": "spec.withClaims: true",
    "--ignore-dependent": "spec.ignoreDependents: [{}]",
    "--ignore-cluster": "spec.ignoreClusters: [{}]",
    "--no-hooks": "spec.noHooks: true",
    "--retain": "spec.retain: [{}]",
    "--orphan": "spec.orphan: [{}]",
}


# The type of a `--drain` target: a cluster's objects that hold something outside it. No server serves it.
DRAIN = Type("unwind.dev", "Drain", "drains", namespaced=False)


class Dependents(StrEnum):
    BLOCK = "Block"
    WAIT = "Wait"
    DELETE = "Delete"


class Target(Struct, frozen=True):
    """One object by name, all of a type that match a selector, or a release. `resolve_targets` builds these."""

    cluster: str
    type: Type
    namespace: str = ""
    name: str = ""
    selector: Selector | None = None
    uid: str = ""
    among: frozenset[Id] | None = None  # narrows a selector to these objects: those of a certain age, say
    release: Release | None = None  # with this, the target stands for that release's objects

    @property
    def home(self) -> str:
        """The namespace that it is in, or that it is."""
        return self.name if self.type.key == NAMESPACE else self.namespace

    def ref_from(self, cluster: str) -> Ref:
        name = self.name if self.selector is None else f"?{self.selector}"
        return Ref(str(self.type), name, self.namespace, "" if self.cluster == cluster else self.cluster)

    @property
    def is_drain(self) -> bool:
        return self.type.key == DRAIN.key

    def __str__(self) -> str:
        if self.is_drain:
            return f"--drain {self.cluster}"
        return str(self.ref_from(HUB)).removesuffix("/?").replace("/?", " -l ", 1)


class Tenant(Struct, frozen=True):
    """The namespace on the hub that a run is confined to, and the service account there that makes its writes."""

    namespace: str
    account: str

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.account}"

    def contains(self, what: Record | Target) -> bool:
        return what.cluster == HUB and what.namespace == self.namespace


class Request(Struct, frozen=True):
    targets: tuple[Target, ...]
    dependents: Dependents = Dependents.BLOCK
    ignore_dependents: tuple[Target, ...] = ()
    ignore_clusters: frozenset[str] = frozenset()
    delete_data: bool = False
    lift_protection: bool = False
    retain: tuple[str, ...] = ()  # type words
    orphan: tuple[str, ...] = ()
    # The Teardown's name. If a cluster is lost, a Teardown carries on with its last known state; the CLI stops.
    teardown: str = ""
    # The propagation policy of a deferred DELETE. Its replay takes only what Kubernetes would have taken.
    replay: str = ""
    # Nobody approves this run's list, so a dependent that appears after it has begun joins it.
    admits_new_dependents: bool = False
    destroy: tuple[str, ...] = ()  # the types whose data may be destroyed
    no_hooks: bool = False
    with_releases: bool = False
    with_claims: bool = False
    stored_releases: tuple[Target, ...] = ()  # those in the target Namespaces that are not targets themselves
    tenant: Tenant | None = None
    for_tenant: bool = False  # the CLI plans it, and will submit it as a TeardownRequest
    trash: str = ""  # for how long to keep the volumes that the run would erase, such as 7d
    has_whole_backup: bool = True  # the trash needs one, for the claims and their keys
    is_hypothetical: bool = False  # `why` plans it, so a lost cluster holds only what it was last known to need

    @property
    def releases(self) -> list[Target]:
        """The releases that the run may uninstall. A stored one goes only if its Namespace is emptied."""
        stored = self.stored_releases if self.with_releases else ()
        return [each for each in (*self.targets, *stored) if each.release and not each.release.managed]

    @property
    def drained(self) -> list[str]:
        return [target.cluster for target in self.targets if target.is_drain]

    @property
    def how_to_accept(self) -> str:
        """The remedy for an object that was not in the accepted plan."""
        return "approve the new digest" if self.teardown else "run the command again to see and accept it"

    def reaches(self, record: Record) -> bool:
        """Whether the run may delete or change an object. A tenant's plan still takes the others into account."""
        return self.tenant is None or self.tenant.contains(record)

    @property
    def may_waive(self) -> bool:
        """Whether the run may ignore a dependent or a cluster. Those are not a tenant's to waive."""
        return self.tenant is None and not self.for_tenant

    def or_waive(self, lead: str, flag: str, value: str) -> str:
        """Returns ", or LEAD with FLAG VALUE" to end a remedy, or nothing if this run may not waive."""
        return f", or {lead} with {self.option(flag, value)}" if self.may_waive else ""

    def option(self, flag: str, value: str = "") -> str:
        """A flag, spelled as this run's user would give it."""
        if self.teardown:
            return _SPEC_FIELDS[flag].format(value)
        return f"{flag} {shlex.quote(escape_ref(value))}" if value else flag


class BlindSpot(Struct, frozen=True, order=True):
    """A cluster, or one type in it."""

    cluster: str
    resource: str = ""


class CoveredObject(Struct, frozen=True, array_like=True, gc=False):
    """What a plan's digest covers of one object."""

    ref: str
    fate: str  # in words
    digest_line: str


class ReviewedPlan(Struct, frozen=True):
    """A plan that awaited approval, so that someone may have read it."""

    digest: str
    objects: dict[Id, CoveredObject]
    hooks: list[str]


class Memory(Struct, omit_defaults=True):
    """Serialisable, so that a Teardown can keep it in the cluster. The CLI starts each run with none."""

    pins: dict[str, tuple[Id, ...]] = {}  # target -> the objects that it first named
    consented: set[Id] | None = None  # the data in the accepted plan; None until a plan is accepted
    dependents: set[Id] = set()  # the dependents that the accepted plan brought in
    kept: set[Id] = set()  # what an accepted plan kept because of another object, which may now be gone
    floors: dict[Id, Ruling] = {}  # safer policies that outlast their source: an overlapping run, or an owner
    out_of_sight: set[BlindSpot] = set()  # where the run last saw objects that it waits for and can no longer see
    reviewed: list[ReviewedPlan] = []  # oldest first; none while an accepted plan needs no new approval


class Origin(Struct, frozen=True):
    """The target through which an object came into the scope, and the UID that it had."""

    target: Target
    uid: str
