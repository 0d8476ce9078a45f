"""What a user asked for, as a Teardown's spec. The CLI's flags fill the same shape, so `--submit` carries them all."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.graph.targets import Wanted, check_type_words, matches, resolve_targets, wanted_drain
from orchestrator.core.model.references import HUB, GroupKind, InputError, Type, is_built_in, parse_ref
from orchestrator.core.model.release import RELEASE
from orchestrator.core.model.request import Dependents, Request, Target
from orchestrator.core.model.selectors import selector_from_object
from orchestrator.core.model.trash import check_trash
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.resources import EVENTS, REMOTE_CLUSTERS, kind_of
from orchestrator.kube.client import Client

Backup = Literal["Manifests", "WithSecrets", "None"]

_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_EVENT = Type("events.k8s.io", "Event", "events", True, short_names=("ev",))


class TargetSpec(Struct, frozen=True, omit_defaults=True, rename="camel"):
    ref: str = ""
    uid: str = ""
    cluster: str = ""
    namespace: str = ""
    type: str = ""
    selector: dict[str, Any] | None = None
    drain: bool = False
    helm_release: str = ""

    def wanted(self) -> Wanted:
        """Converts the spec into a target to resolve: a drain, a reference, a release or a selector."""
        if self.drain:
            return wanted_drain(self.cluster or HUB)
        if self.ref:
            return wanted_ref(self.ref, self.uid)
        if self.helm_release:
            return wanted_release(self.helm_release, self.namespace, self.cluster)
        selector = selector_from_object(self.selector or {})
        if not selector.requirements:
            raise InputError(f"the selector for {self.type} is empty, and would match everything")
        return Wanted(self.type, selector=selector, namespace=self.namespace, cluster=self.cluster)


class Requester(Struct, frozen=True, omit_defaults=True):
    username: str
    uid: str = ""
    groups: tuple[str, ...] = ()
    extra: dict[str, list[str]] = {}

    def acting(self, client: Client) -> Client:
        return client.impersonating(self.username, self.groups, self.uid or None, self.extra)


class Replay(Struct, frozen=True, rename="camel"):
    """A deferred DELETE: who sent it, and how."""

    requester: Requester
    propagation_policy: Literal["Background", "Foreground", "Orphan"] = "Background"


class TeardownSpec(Struct, frozen=True, omit_defaults=True, rename="camel"):
    targets: tuple[TargetSpec, ...] = ()
    dependents: Dependents = Dependents.BLOCK
    with_releases: bool = False
    with_claims: bool = False
    delete_data: bool = False
    destroy: tuple[str, ...] = ()
    trash: str = ""
    lift_protection: bool = False
    retain: tuple[str, ...] = ()
    orphan: tuple[str, ...] = ()
    ignore_clusters: tuple[str, ...] = ()
    ignore_dependents: tuple[str, ...] = ()
    backup: Backup = "WithSecrets"
    approval: Literal["Automatic", "Manual"] = "Automatic"
    approved_digest: str = ""
    no_hooks: bool = False
    suspend: bool = False
    expires_at: datetime | None = None
    replay: Replay | None = None
    service_account_name: str = ""  # only in a TeardownRequest

    @property
    def type_words(self) -> tuple[str, ...]:
        return (*self.destroy, *self.retain, *self.orphan)


def read_teardown_spec(spec: object) -> TeardownSpec:
    try:
        return msgspec.convert(spec, TeardownSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"the spec is wrong: {error}") from None


def wanted_ref(text: str, uid: str = "") -> Wanted:
    ref = parse_ref(text)
    return Wanted(ref.type, ref.name, namespace=ref.namespace, cluster=ref.cluster, uid=uid)


def wanted_release(name: str, namespace: str = "", cluster: str = "") -> Wanted:
    if not _RELEASE_NAME.fullmatch(name):
        raise InputError(f"{name[:100]!r} is not the name of a Helm release")
    return Wanted(RELEASE.key, name, namespace=namespace, cluster=cluster, release=True)


def resolve(clusters: ClusterSet, wanted: list[Wanted], namespace: str = "") -> tuple[Target, ...]:
    """Resolves what the user named into targets. `namespace` is the default. Raises InputError."""
    for item in wanted:
        if _is_event(item.type):
            raise InputError("Unwind does not delete Events: nothing needs them, and they expire by themselves")
    targets = resolve_targets(clusters.graph, wanted, namespace)
    for target in (target for target in targets if not target.release):
        view = clusters.graph.clusters[target.cluster]
        type = target.type
        # A custom type may have gone with its CRD. One of Kubernetes' own is misspelt, or in the wrong group.
        if is_built_in(type) and type.key not in view.catalog.types and view.can_see(type.key, target.namespace):
            similar = " or ".join(map(str, view.catalog.candidates(type.kind)))
            hint = f"; did you mean {similar}?" if similar else ""
            raise InputError(f"{target}: the cluster serves no type {str(type)!r}{hint}")
    return tuple(_unalias(clusters, target) for target in targets)


def check_spec(clusters: ClusterSet, spec: TeardownSpec, namespace: str, excused: Callable[[str], bool]) -> None:
    """Raises InputError if an option names an unknown type. A type that the run has removed is `excused`."""
    if spec.trash:
        check_trash(spec.trash, spec.backup)
    if HUB in spec.ignore_clusters:
        raise InputError("the hub cannot be ignored")
    views = [view for name, view in clusters.graph.clusters.items() if name == HUB or not spec.service_account_name]
    check_type_words(views, [word for word in spec.type_words if not excused(word)])
    waived = map(wanted_ref, spec.ignore_dependents)
    resolve(clusters, [item for item in waived if not excused(str(item.type))], namespace)


def resolve_some(
    clusters: ClusterSet, wanted: Iterable[Callable[[], Wanted]], namespace: str = ""
) -> tuple[Target, ...]:
    """Resolves the targets that can be read and resolved, and drops the others."""
    targets: list[Target] = []
    for read in wanted:
        with suppress(InputError):
            targets += resolve(clusters, [read()], namespace)
    return tuple(targets)


def make_request(
    clusters: ClusterSet, spec: TeardownSpec, targets: tuple[Target, ...], namespace: str = "", teardown: str = ""
) -> Request:
    """Turns a spec into the planner's request. A caller that will write must pass `check_spec` first."""
    # Nothing in a cluster needs its RemoteCluster, which is most often removed because the cluster is gone.
    unregisters = all(target.type.key == kind_of(REMOTE_CLUSTERS) for target in targets)
    forgotten = (record.name for target in targets if unregisters for record in matches(clusters.graph, target))
    return Request(
        targets,
        spec.dependents,
        resolve_some(clusters, (partial(wanted_ref, text) for text in spec.ignore_dependents), namespace),
        # A target's own cluster cannot be ignored, since only it can say whether the target is gone.
        frozenset((*spec.ignore_clusters, *forgotten)) - {HUB, *(target.cluster for target in targets)},
        spec.delete_data,
        spec.lift_protection,
        spec.retain,
        spec.orphan,
        teardown,
        spec.replay.propagation_policy if spec.replay else "",
        destroy=spec.destroy,
        trash=spec.trash,
        has_whole_backup=spec.backup == "WithSecrets",
        no_hooks=spec.no_hooks,
        with_releases=spec.with_releases,
        with_claims=spec.with_claims,
        admits_new_dependents=bool(teardown) and spec.approval == "Automatic",
    )


def _is_event(type: str | GroupKind) -> bool:
    return _EVENT.answers_to(type) if isinstance(type, str) else type in EVENTS


def _unalias(clusters: ClusterSet, target: Target) -> Target:
    return replace(target, type=clusters.by_name[target.cluster].writer.aliases.get(target.type.key, target.type))
