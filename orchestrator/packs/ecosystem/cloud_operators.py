"""Reads the settings of ACK, Config Connector and Azure Service Operator that are on one object and affect another."""

from msgspec.structs import replace

from orchestrator.core.model.links import Strength, Tag
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem, Trait
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_ACK_POLICY = "services.k8s.aws/deletion-policy"
_AZURE_POLICY = "serviceoperator.azure.com/reconcile-policy"
_GOOGLE_CORE = "core.cnrm.cloud.google.com"


def _namespace(draft: Draft) -> None:
    for key, value in draft.annotations.items():
        ack_retains = key.endswith(f".{_ACK_POLICY}") and value not in ("", "delete")
        if ack_retains or (key == _AZURE_POLICY and value in ("skip", "detach-on-delete")):
            draft.tags.append(("retains", draft.record.cluster, draft.record.name, key))


def _inherit_policy(draft: Draft) -> None:
    """A resource without its own policy annotation follows its Namespace's, of which ACK has one for each service."""
    record = draft.record
    group = draft.record.type.group
    is_ack = group.endswith(".services.k8s.aws")
    own_key, key = (_ACK_POLICY, f"{group}/deletion-policy") if is_ack else (_AZURE_POLICY, _AZURE_POLICY)
    if record.external and own_key not in draft.annotations:
        tag = ("retains", record.cluster, record.namespace, key)
        record.external = replace(record.external, spared_by=(tag, f"its Namespace's annotation {key} retains it"))


def _google_settings(draft: Draft) -> None:
    if draft.text("spec.actuationMode") == "Paused":
        draft.tags.append(_paused_tag(draft, draft.record.namespace))


def _google_resource(draft: Draft) -> None:
    draft.traits.add(Trait.ABANDONED_WITH_CRD)
    # A ConfigConnectorContext can override the cluster-wide pause, so that pause gets only a note.
    for kind, namespace, reason in (
        ("ConfigConnectorContext", draft.record.namespace, Reason.PAUSED),
        ("ConfigConnector", "", None),
    ):
        name = f"{kind.lower()}.{_GOOGLE_CORE}"
        draft.need((_GOOGLE_CORE, kind), name, "it runs Config Connector", namespace, Strength.VITAL, deep=True)
        message = f"the {kind} has spec.actuationMode: Paused, under which Config Connector deletes nothing"
        remedy = "set that field to Reconciling"
        draft.problems.append(Problem(reason, message, remedy, given=_paused_tag(draft, namespace)))


def _paused_tag(draft: Draft, namespace: str) -> Tag:
    return ("actuation paused", draft.record.cluster, namespace)


GOOGLE = Types(groups=("*.cnrm.cloud.google.com",), except_groups=(_GOOGLE_CORE, f"*.{_GOOGLE_CORE}"))
AZURE = Types(
    groups=("*.azure.com",),
    except_groups=("acn.azure.com", "*.acn.azure.com", "arc.azure.com", "clusterconfig.*", "*kubernetes.azure.com"),
)

ADAPTERS = (
    Adapter(_namespace, Types(groups=("",), kinds=("Namespace",))),
    Adapter(_inherit_policy, Types(groups=("*.services.k8s.aws",))),
    Adapter(_google_settings, Types(groups=(_GOOGLE_CORE,), kinds=("ConfigConnector*",)), body=True),
    Adapter(_google_resource, GOOGLE),
    Adapter(_inherit_policy, AZURE),
)
