"""Argo CD's Applications: what their finalizer deletes, and what self-healing puts back."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from orchestrator.core.graph.cross_namespace import is_beside
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import find, first
from orchestrator.core.model.links import Link, Relation, Strength, Tag
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.policy_types import APPROVED, Policy, Ruling
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import CRD
from orchestrator.packs.ecosystem import helm
from orchestrator.packs.ecosystem.addresses import Address, read_address
from orchestrator.packs.ecosystem.inventories import Inventory, Signature, add_inventory, answer_for_remote, sign
from orchestrator.packs.ecosystem.routes import ClusterRoute
from orchestrator.packs.kubernetes.kinds import RBAC, SECRET
from orchestrator.packs.kubernetes.secrets import hook_secrets
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

TOOL = "argo"
APPLICATION = ("argoproj.io", "Application")

_CASCADE = "resources-finalizer.argocd.argoproj.io"
_HOOKS = ("pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io")
_TRACKING = "argocd.argoproj.io/tracking-id"
_APPROVED = "argocd.argoproj.io/deletion-approved"
_OPTIONS = "argocd.argoproj.io/sync-options"
_HOW_TO_APPROVE = f"approve it by setting annotation {_APPROVED} on the Application to the present time"
# Offered by a resource whose own Delete option overrides its Application's Delete=false.
_DELETABLE: Tag = ("argo deletes",)
# Before version 3, Argo CD tracks by label: its own default, or that of its Helm chart.
_TRACKING_LABELS = ("app.kubernetes.io/instance", "argocd.argoproj.io/instance")
_USUAL_HOMES = ("argocd", "openshift-gitops")
_SECRET_TYPE = "argocd.argoproj.io/secret-type"
# Argo CD accepts only an approval dated at or after the deletionTimestamp, and a run writes it before the DELETE.
_CARRY_APPROVAL = Switch(
    Purpose.PREPARE,
    "date its approval after the DELETE, as Argo CD requires",
    {"metadata": {"annotations": {_APPROVED: "9999-01-01T00:00:00Z"}}},
)


class Resources(Inventory, frozen=True):
    """An Application's inventory. A tracking mark includes the Application's namespace, unless Argo CD runs there."""

    def has_signed(self, graph: Graph, applier: Record, member: Record) -> bool:
        tracked = [fact.applier for fact in member.facts if isinstance(fact, Signature) and fact.tool == TOOL]
        labels = [member.labels.get(key) for key in _TRACKING_LABELS]

        def names(name: str) -> bool:
            return name in tracked if tracked else name[:63].rstrip("-_.") in labels

        qualified, *bare = (signature.applier for signature in self.signatures)
        return names(qualified) or (any(map(names, bare)) and _runs_beside(graph, applier, member))

    def is_proven(self, graph: Graph, member: Record) -> bool:
        return True


def _runs_beside(graph: Graph, application: Record, member: Record) -> bool:
    """Whether Argo CD runs in the Application's namespace. Its author can write its status, so that is no proof."""
    if application.namespace in _USUAL_HOMES or is_beside(application, member):
        return True
    places = ("", member.namespace) if member.cluster == application.cluster else ("",)
    return any(graph.tagged(("argo runs", application.cluster, application.namespace, place)) for place in places)


def _binding(draft: Draft) -> None:
    record = draft.record
    for subject in draft.maps("subjects[kind=ServiceAccount]"):
        if subject["name"].endswith("application-controller"):
            draft.tags.append(("argo runs", record.cluster, subject.get("namespace", ""), record.namespace))


def _application(draft: Draft) -> None:
    """Reads an Application: the resources that it manages, whether it deletes them, and any approval it needs."""
    record = draft.record
    resources = dict(_resources(draft))
    options = draft.texts("spec.syncPolicy.syncOptions[*]")
    cascades = any(name.startswith(_CASCADE) for name in record.finalizers)
    prunes = cascades or draft.applied(Purpose.DETACH, Purpose.ORPHAN)
    keeps = "Delete=false" in options
    inventory = Resources(
        _route(draft),
        "is in its status.resources" if resources else f"has annotation {_TRACKING}",
        frozenset(resources),
        _signatures(draft),
        # Two installations may use one name, so the annotation counts only until there is a list.
        by_signature=not resources,
        prunes=prunes,
        only=_DELETABLE if keeps else None,
        distrust="Argo CD before 3.4 ignores an Application's Delete=false" if keeps else "",
        leaves=(CRD,),
        honours=((_OPTIONS, "Delete=false"), helm.KEEP),
        stop=_how_to_stop(draft),
        obsolete=frozenset(address for address, entry in resources.items() if entry.get("requiresPruning")),
    )
    if prunes:
        _offer_detach(draft, cascades, keeps)
    elif resources:
        draft.note("it does not cascade, so its resources stay")
    if prunes and inventory.only and resources:
        draft.note("it has Delete=false, so its resources stay, unless they have a Delete option of their own")
    if _is_approved(draft):
        draft.tags.append(APPROVED)
        record.prepare += (_CARRY_APPROVAL,) if prunes else ()
    elif prunes and "Delete=confirm" in options:
        draft.block(Reason.PROTECTED, "its sync option Delete=confirm asks for approval", _HOW_TO_APPROVE)
    add_inventory(draft, inventory)
    if not (keeps and record.detach):
        answer_for_remote(draft, inventory)
    if record.finalizers and not inventory.route.local:
        _need_cluster_secret(draft)


def _is_approved(draft: Draft) -> bool:
    """Whether deletion is approved. The annotation also approves prunes, so one older than the last sync is stale."""
    try:
        approved = datetime.fromisoformat(draft.annotations.get(_APPROVED, ""))
        synced = draft.text("status.operationState.finishedAt")
        timely = approved.tzinfo is not None and approved.timestamp() >= (draft.record.deleted_at or 0)
        return timely and (not synced or approved > datetime.fromisoformat(synced))
    except ValueError:
        return False


def _delete_options(draft: Draft) -> None:
    options = {option.strip() for option in draft.annotations.get(_OPTIONS, "").split(",")}
    if any(option.startswith("Delete=") for option in options - {"Delete=false"}):
        draft.tags.append(_DELETABLE)
    if "Delete=confirm" in options:
        source = f"annotation {_OPTIONS}: Delete=confirm"
        draft.record.rulings += (Ruling(Policy.PROTECT, source, approval=_HOW_TO_APPROVE),)


def _offer_detach(draft: Draft, cascades: bool, keeps: bool) -> None:
    """Offers to drop the cascade finalizer, as `--cascade=false` does. Once it is terminating, that would be force."""
    record = draft.record
    # Delete hooks count on Argo CD removing the resources between them.
    hooked = not keeps and any(name.startswith(_HOOKS) for name in record.finalizers)
    if (record.terminating and cascades) or hooked:
        draft.traits.add(Trait.SELF_ORDERING)
        return
    patch = {"metadata": {"finalizers": [name for name in record.finalizers if not name.startswith(_CASCADE)] or None}}
    record.detach = Switch(Purpose.DETACH, "make it non-cascading, as argocd app delete --cascade=false does", patch)


def _resources(draft: Draft) -> Iterator[tuple[Address, dict[str, Any]]]:
    for entry in draft.maps("status.resources[*]"):
        if address := read_address(draft, entry, "status.resources"):
            yield address._replace(namespace=entry.get("namespace") or ""), entry


def _route(draft: Draft) -> ClusterRoute:
    server = draft.text("spec.destination.server")
    name = draft.text("spec.destination.name")
    if server.rstrip("/") == "https://kubernetes.default.svc" or name == "in-cluster":
        return ClusterRoute(local=True)
    return ClusterRoute(name=name, server=server)


def _need_cluster_secret(draft: Draft) -> None:
    """Adds a need for the destination cluster's Secret. Without it, Argo CD drops its finalizer and deletes nothing.

    The cluster's name and URL are in the Secret's data, which Unwind does not read. So its name is the only evidence,
    and every other cluster's Secret is ordered too.
    """
    record = draft.record
    reason = "registers its destination cluster"
    home = draft.text("status.controllerNamespace", record.namespace)
    any_cluster = ("argo cluster", record.cluster, home)
    draft.links.append(Link(Relation.NEEDS, any_cluster, "may register its destination", strength=Strength.HINT))
    if name := draft.text("spec.destination.name"):
        for secret in (name, f"cluster-{name}"):
            draft.links.append(Link(Relation.NEEDS, (*any_cluster, secret), reason, strength=Strength.VITAL))
    elif server := draft.text("spec.destination.server"):
        draft.need(SECRET, _generated_name(server), reason, home, Strength.VITAL)


def _generated_name(server: str) -> str:
    """The name that `argocd cluster add` gives a Secret: the host, and the URL's 32-bit FNV-1a hash."""
    digest = 0x811C9DC5
    for byte in server.encode():
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return f"cluster-{(urlsplit(server).hostname or '').replace(':', '-')}-{digest}"


def _cluster_secret(draft: Draft) -> None:
    record = draft.record
    if record.labels.get(_SECRET_TYPE) == "cluster":
        any_cluster = ("argo cluster", record.cluster, record.namespace)
        draft.tags += (any_cluster, (*any_cluster, record.name))


def _application_set(draft: Draft) -> None:
    """Marks an ApplicationSet whose sync policy makes its finalizer unlink its Applications, so that they stay."""
    preserves = draft.text("spec.syncPolicy.applicationsSync") in ("create-only", "create-update")
    if preserves and (draft.record.terminating or any(name.startswith(_CASCADE) for name in draft.record.finalizers)):
        draft.traits.add(Trait.RELEASES)
        draft.note("its spec.syncPolicy.applicationsSync preserves its Applications, so they stay")


def _signatures(draft: Draft) -> tuple[Signature, ...]:
    record = draft.record
    qualified = Signature(TOOL, f"{record.namespace}_{record.name}")
    at_home = draft.text("status.controllerNamespace", record.namespace) == record.namespace
    return (qualified, Signature(TOOL, record.name)) if at_home else (qualified,)


def _how_to_stop(draft: Draft) -> str:
    automated = first(draft.obj, "spec.syncPolicy.automated")
    heals = find(automated, "selfHeal") == [True] and find(automated, "enabled") != [False]
    if not (heals or draft.applied(Purpose.PAUSE)):
        return ""
    patch = '{"spec":{"syncPolicy":{"automated":null}}}'
    return f"remove it from the source, or run {kubectl('patch', draft.record, '--type=merge', '-p', patch)}"


def _tracked(draft: Draft) -> None:
    """Reads the tracking annotation, if it names this object. For a cluster-scoped one it may give any namespace."""
    record = draft.record
    application, _, rest = draft.annotations.get(_TRACKING, "").partition(":")
    kind, _, place = rest.partition(":")
    namespace, _, name = place.partition("/")
    if (kind, name) == ("/".join(record.type.key), record.name) and record.namespace in ("", namespace):
        sign(draft, Signature(TOOL, application), copyable=False)


ADAPTERS = (
    Adapter(_application, Types(groups=APPLICATION[:1], kinds=APPLICATION[1:]), body=True),
    Adapter(_application_set, Types(groups=APPLICATION[:1], kinds=("ApplicationSet",)), body=True),
    Adapter(_binding, Types(groups=(RBAC,), kinds=("RoleBinding", "ClusterRoleBinding")), body=True),
    Adapter(_cluster_secret, Types(groups=("",), kinds=("Secret",)), keys=(_SECRET_TYPE,)),
    Adapter(_tracked, keys=(_TRACKING,)),
    Adapter(_delete_options, keys=(_OPTIONS,)),
    hook_secrets("argocd.argoproj.io/hook"),
)
