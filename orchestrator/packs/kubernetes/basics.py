"""What the control plane makes and removes by itself, and built-in objects that stand for something outside."""

from orchestrator.core.model.links import Link, Relation, identify, named
from orchestrator.core.model.records import External, Trait
from orchestrator.packs.kubernetes.kinds import SERVICE, SERVICE_ACCOUNT
from orchestrator.packs.managers import is_for_people
from orchestrator.packs.metadata import controller, operator_finalizers
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

ROOT_CA = ("kube-root-ca.crt", "openshift-service-ca.crt")
_TOKEN_OF = "kubernetes.io/service-account.uid"


def _fixture(draft: Draft) -> None:
    draft.traits.add(Trait.FIXTURE)


def _namespace(draft: Draft) -> None:
    # Webhooks select objects by their Namespace's labels.
    draft.traits.add(Trait.PIVOTAL)
    owner = controller(draft.record)
    # An operator that only adopts the Namespaces which people create does not make them again.
    if owner and not is_for_people(draft.record.manager):
        reason = "its ownerReference names it as the controller"
        draft.links.append(Link(Relation.RESTORES, owner.to, reason, owner.kind, reverse=True))


def _endpoints(draft: Draft) -> None:
    record = draft.record
    service = named(record.cluster, record.namespace, record.name)
    draft.part_of(service, "Kubernetes deletes it with its Service", SERVICE)


def _token(draft: Draft) -> None:
    record = draft.record
    # Copies of the Secret in other namespaces keep the annotation, so the namespace must match too.
    if uid := draft.annotations.get(_TOKEN_OF):
        account = ("account-uid", record.namespace, identify(record.cluster, uid))
        draft.part_of(account, "Kubernetes deletes a token with its ServiceAccount", SERVICE_ACCOUNT)


def _account(draft: Draft) -> None:
    draft.tags.append(("account-uid", draft.record.namespace, draft.record.id))


def _finalized_outside(draft: Draft) -> None:
    if operator_finalizers(draft.record):
        draft.record.external = External("machine" if draft.record.type.kind == "Node" else "load balancer")


def _core(*kinds: str) -> Types:
    return Types(groups=("",), kinds=kinds)


ADAPTERS = (
    Adapter(_fixture, _core("ConfigMap"), names=ROOT_CA),
    Adapter(_fixture, _core("ServiceAccount"), names=("default",)),
    Adapter(_account, _core("ServiceAccount")),
    Adapter(_namespace, _core("Namespace")),
    Adapter(_endpoints, _core("Endpoints")),
    Adapter(_token, _core("Secret"), keys=(_TOKEN_OF,)),
    Adapter(_finalized_outside, Types(groups=("", "networking.k8s.io"), kinds=("Node", "Ingress"))),
)
