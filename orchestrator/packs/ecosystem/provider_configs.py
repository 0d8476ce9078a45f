"""A managed resource needs its ProviderConfig, which needs its credentials and whatever wrote them."""

from msgspec import Struct

from orchestrator.core.model.fields import find
from orchestrator.core.model.links import Strength
from orchestrator.core.model.records import Trait
from orchestrator.packs.ecosystem.addresses import Address, addresses_at, need_credentials
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types


class Connects(Struct, frozen=True):
    """A fact: the kubeconfig Secret that a ProviderConfig uses, or None for the provider's own cluster."""

    secret: Address | None


def configs_of(draft: Draft, path: str = "spec.providerConfigRef") -> list[Address]:
    """Returns where the ProviderConfig may be: in the resource's own API group or its parent. Only one exists."""
    record = draft.record
    kind = draft.text(f"{path}.kind", "ClusterProviderConfig" if record.type.namespaced else "ProviderConfig")
    namespace = record.namespace if kind == "ProviderConfig" else ""
    name = draft.text(f"{path}.name", "default")
    group = record.type.group
    return [Address((each, kind), namespace, name) for each in (group, group.partition(".")[2])]


def need_config(draft: Draft) -> None:
    for config in configs_of(draft):
        reason = "named in spec.providerConfigRef"
        draft.need(config.kind, config.name, reason, config.namespace, Strength.VITAL, deep=True)


def _usage(draft: Draft) -> None:
    """Orders a ProviderConfigUsage before its config, whose finalizer waits for it."""
    for config in configs_of(draft, "providerConfigRef"):
        draft.need(config.kind, config.name, "named in providerConfigRef", config.namespace)


def _config(draft: Draft) -> None:
    """Reads a ProviderConfig: the Secrets that it needs and, for Kubernetes or Helm, the cluster that it reaches."""
    secrets = {}
    for section in ("spec", "spec.credentials", "spec.identity", "spec.credentials.webIdentity.tokenConfig"):
        for key in (key for fields in draft.maps(section) for key in fields if key.lower().endswith("secretref")):
            where = f"{section}.{key}"
            for secret in addresses_at(draft, where, SECRET):
                secrets[where] = secret
                need_credentials(draft, secret, where, Strength.USES)
                # Some providers read a namespaced config's Secret beside it, whatever the reference says.
                if draft.record.namespace not in ("", secret.namespace):
                    need_credentials(draft, secret._replace(namespace=draft.record.namespace), where, Strength.HINT)
    if draft.record.type.group.partition(".")[0] in ("kubernetes", "helm"):
        draft.traits.add(Trait.PIVOTAL)
        source = find(draft.obj, "spec.credentials.source")
        if source == ["InjectedIdentity"]:
            draft.facts.append(Connects(None))
        elif source == ["Secret"] and (kubeconfig := secrets.get("spec.credentials.secretRef")):
            draft.facts.append(Connects(kubeconfig))


ADAPTERS = (
    Adapter(_config, Types(kinds=("ProviderConfig", "ClusterProviderConfig")), body=True),
    Adapter(_usage, Types(kinds=("ProviderConfigUsage", "ClusterProviderConfigUsage")), body=True),
)
