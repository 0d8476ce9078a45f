"""Pods and what makes them: what they need, whom they run as, and whether they are ready."""

import re
from collections.abc import Iterator
from functools import partial
from sys import intern
from typing import Any

from orchestrator.core.graph.holders import NODE
from orchestrator.core.model.fields import Check, first
from orchestrator.core.model.links import Link, Relation, Strength, Tag, named, program_tag
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.policy_types import Level, Policy
from orchestrator.core.model.records import PlainFact, Trait
from orchestrator.core.model.references import NAMESPACE_NAME, GroupKind, split_list
from orchestrator.core.model.selectors import selector_from_object
from orchestrator.packs.erased import erases
from orchestrator.packs.kubernetes.basics import ROOT_CA
from orchestrator.packs.kubernetes.kinds import (
    CLAIM,
    CONFIG_MAP,
    CSI_DRIVER,
    POD,
    SECRET,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
)
from orchestrator.packs.metadata import controller
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_TEMPLATES = {
    ("", "Pod"): "",
    ("", "ReplicationController"): "spec.template",
    ("apps", "Deployment"): "spec.template",
    ("apps", "ReplicaSet"): "spec.template",
    ("apps", "StatefulSet"): "spec.template",
    ("apps", "DaemonSet"): "spec.template",
    ("batch", "Job"): "spec.template",
    ("batch", "CronJob"): "spec.jobTemplate.spec.template",
}
_DRIVER = re.compile(
    r"(?:^--?(?:driver-?name|provisioner(?:-name)?)=|/kubelet/(?:csi-)?plugins/)([\w.-]+(?:/[\w-]+$)?)"
)
# Past this, a StatefulSet's claims are known by their ownerReferences and its Pods.
_MOST_ORDINALS = 1000


class Runs(PlainFact, frozen=True):
    """A fact on a workload that no other workload controls: what it runs, and as which account."""

    account: str
    pod_labels: frozenset[tuple[str, str]]
    programs: frozenset[str]  # the names of its containers and images, which field managers are named after
    lasting: bool  # it is not a Job
    watches: frozenset[str] = frozenset()  # the only namespaces that it serves, if it says so


def account_tag(cluster: str, namespace: str, account: str = "") -> Tag:
    """Offered by every workload that runs as the account or, with none, as any account of the namespace."""
    return ("account", cluster, namespace, account)


def runs_tag(cluster: str, namespace: str, account: str = "") -> Tag:
    """The same, for the workloads that have `Runs`."""
    return ("runs", cluster, namespace, account)


def called_tag(cluster: str, name: str) -> Tag:
    return ("workload", cluster, name)


def pod_label_tag(cluster: str, namespace: str, label: tuple[str, str]) -> Tag:
    return ("pod-label", cluster, namespace, *label)


def claim_series_tag(cluster: str, namespace: str, series: str) -> Tag:
    """Offered by every claim whose name is `series` and an ordinal, as a StatefulSet's are."""
    return ("claim-series", cluster, namespace, series)


def driver_tag(cluster: str, driver: str) -> Tag:
    return ("driver", cluster, driver)


def _read(draft: Draft) -> None:
    """Reads a Pod or a workload: what it needs, whom it runs as, and its health."""
    record = draft.record
    obj = draft.obj
    draft.traits.add(Trait.WORKLOAD)
    path = _TEMPLATES[record.type.key]
    template = first(obj, path) if path else obj
    owner = controller(record)
    made = owner is not None and owner.kind in _TEMPLATES
    # A Deployment's ReplicaSets would only repeat the needs of the Deployment and its Pods.
    if not template or "spec" not in template or (made and record.type.kind == "ReplicaSet"):
        return
    if finished := _finished(record.type.kind, obj):
        record.health = finished
        # A Pod holds its claims for as long as it exists, finished or not.
        if not path:
            for claim in draft.texts("spec.volumes[*].persistentVolumeClaim.claimName"):
                draft.need(CLAIM, claim, "has finished, but still holds it", strength=Strength.VITAL, enforced=True)
        return
    spec = template["spec"]
    cluster = record.cluster
    namespace = record.namespace
    account = intern(spec.get("serviceAccountName") or spec.get("serviceAccount") or "default")
    draft.tags += (account_tag(cluster, namespace, account), account_tag(cluster, namespace))
    if account != "default":
        draft.need(SERVICE_ACCOUNT, account, "runs as it")
    containers = [*(spec.get("initContainers") or ()), *(spec.get("containers") or ())]
    _need_volumes(draft, spec)
    _need_configuration(draft, spec, containers)
    if record.type.key == STATEFUL_SET:
        _claim_templates(draft, obj["spec"])
    if not made:
        _offer(draft, template, account, containers)
    record.health = _health(record.type.kind, obj)
    if record.health and obj["spec"].get("replicas") == 0:
        record.scaled_to_zero = True
        record.health = "scaled to zero"


def _need_configuration(draft: Draft, spec: dict[str, Any], containers: list[dict[str, Any]]) -> None:
    for kind, reference, how in (*_mounted(spec), *_read_at_start(spec, containers)):
        name = reference.get("name") or reference.get("secretName")
        if name in ROOT_CA:
            continue
        if reference.get("optional"):
            draft.need(kind, name, f"{how} (optional)", optional=True)
        else:
            draft.need(kind, name, how, strength=Strength.VITAL)
    if priority := spec.get("priorityClassName"):
        draft.need(("scheduling.k8s.io", "PriorityClass"), priority, "its priority class", "")
    if runtime := spec.get("runtimeClassName"):
        draft.need(("node.k8s.io", "RuntimeClass"), runtime, "its runtime class", "")


def _offer(draft: Draft, template: dict[str, Any], account: str, containers: list[dict[str, Any]]) -> None:
    """Tags a workload so that others can find it by its account, name, Pod labels, drivers and programs."""
    record = draft.record
    cluster = record.cluster
    namespace = record.namespace
    labels = sorted(((template.get("metadata") or {}).get("labels") or {}).items())
    images = (re.split("[:@]", item.get("image", "").rpartition("/")[2])[0] for item in containers)
    programs = frozenset((*images, *(item.get("name", "") for item in containers)))
    watches = _watched(namespace, containers)
    draft.facts.append(Runs(account, frozenset(labels), programs, record.type.group != "batch", watches))
    draft.tags += (
        runs_tag(cluster, namespace, account),
        runs_tag(cluster, namespace),
        called_tag(cluster, record.name),
    )
    draft.tags += (pod_label_tag(cluster, namespace, label) for label in labels)
    draft.tags += (driver_tag(cluster, driver) for driver in _drivers(template["spec"], containers))
    if record.type.group == "apps":
        draft.tags += (program_tag(cluster, program) for program in sorted({*programs, record.name}))
        draft.traits.add(Trait.PIVOTAL)


def _watched(namespace: str, containers: list[dict[str, Any]]) -> frozenset[str]:
    """Return the namespaces in the Operator SDK's WATCH_NAMESPACE. Empty stands for all, or for unknown."""
    names: set[str] = set()
    for variable in (variable for container in containers for variable in container.get("env") or ()):
        if variable.get("name") in ("WATCH_NAMESPACE", "WATCH_NAMESPACES"):
            own = first(variable, "valueFrom.fieldRef.fieldPath") == "metadata.namespace"
            names.update([namespace] if own else split_list(variable.get("value") or "") or ["*"])
    return frozenset(names if all(map(NAMESPACE_NAME.fullmatch, names)) else ())


def _drivers(spec: dict[str, Any], containers: list[dict[str, Any]]) -> Iterator[str]:
    """The storage drivers that a workload says it is."""
    texts = [(volume.get("hostPath") or {}).get("path", "") for volume in spec.get("volumes") or ()]
    for container in containers:
        texts += (*(container.get("command") or ()), *(container.get("args") or ()))
        for variable in container.get("env") or ():
            if variable.get("name", "").endswith(("DRIVER_NAME", "PROVISIONER_NAME")) and variable.get("value"):
                yield variable["value"]
    for match in filter(None, map(_DRIVER.search, texts)):
        yield match[1] if match[0].startswith("-") else match[1].partition("/")[0]


def _need_volumes(draft: Draft, spec: dict[str, Any]) -> None:
    is_pod = draft.record.type.key == POD
    for volume in spec.get("volumes") or ():
        if claim := volume.get("persistentVolumeClaim"):
            name = claim.get("claimName")
            draft.need(CLAIM, name, "mounts it", strength=Strength.VITAL, enforced=is_pod)
            # Order only: a Pod cannot end until the driver behind its claim has unmounted the volume.
            draft.need(CLAIM, name, "mounts it", strength=Strength.HINT, deep=True, enforced=is_pod)
        elif "ephemeral" in volume and is_pod:
            name = f"{draft.record.name}-{volume['name']}"
            draft.need(CLAIM, name, "its ephemeral volume", strength=Strength.VITAL, enforced=True)
        elif inline := volume.get("csi"):
            reason = "mounts a volume of this driver"
            driver = inline["driver"]
            draft.need(CSI_DRIVER, driver, reason, "", Strength.VITAL)
            tag = driver_tag(draft.record.cluster, driver)
            draft.links.append(Link(Relation.NEEDS, tag, reason, strength=Strength.VITAL, deep=True))


def _mounted(spec: dict[str, Any]) -> Iterator[tuple[GroupKind, Any, str]]:
    for volume in spec.get("volumes") or ():
        for source in (volume, *((volume.get("projected") or {}).get("sources") or ())):
            for key, kind in (("secret", SECRET), ("configMap", CONFIG_MAP)):
                if reference := source.get(key):
                    yield kind, reference, "mounts it"
        for source in volume.values():
            if isinstance(source, dict) and (
                reference := source.get("secretRef") or source.get("nodePublishSecretRef")
            ):
                yield SECRET, reference, "a volume's credentials"


def _read_at_start(spec: dict[str, Any], containers: list[dict[str, Any]]) -> Iterator[tuple[GroupKind, Any, str]]:
    for container in containers:
        variables = (variable["valueFrom"] for variable in container.get("env") or () if variable.get("valueFrom"))
        for source in (*variables, *(container.get("envFrom") or ())):
            for key, reference in source.items():
                if key.startswith(("secret", "configMap")):
                    yield SECRET if key.startswith("secret") else CONFIG_MAP, reference, "its environment reads it"
    for reference in spec.get("imagePullSecrets") or ():
        yield SECRET, {**reference, "optional": True}, "pulls images with it"


def _claim_templates(draft: Draft, spec: dict[str, Any]) -> None:
    record = draft.record
    start = first(spec, "ordinals.start") or 0
    ordinals = range(start, start + min(spec.get("replicas", 1), _MOST_ORDINALS))
    templates = draft.texts("spec.volumeClaimTemplates[*].metadata.name")
    # Until the controller has seen the switch, it may put an ownerReference back after the collector has orphaned
    # the claim, and the claim is then lost. So the old policy counts until the new generation is observed.
    told_to = first(spec, "persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete"
    generation = (draft.metadata.get("generation") or 0) + told_to
    observed = Check("status.observedGeneration", "in", (str(generation),))
    takes_claims = told_to or (draft.applied(Purpose.DETACH) and not observed.holds(draft.obj))
    made = partial(Link, Relation.NEEDS, reason="made from its volumeClaimTemplates", kind=CLAIM, templated=True)
    for name in (f"{template}-{record.name}-{ordinal}" for template in templates for ordinal in ordinals):
        draft.links.append(made(named(record.cluster, record.namespace, name), strength=Strength.VITAL))
        # The controller may write the claim's ownerReference at any time, and writes it again if it is removed.
        if takes_claims:
            reason = "persistentVolumeClaimRetentionPolicy.whenDeleted is Delete"
            draft.links.append(erases(named(record.cluster, record.namespace, name), reason, CLAIM))
    # It uses the claims of any ordinal again when it scales up. Those that it made itself carry its selector's labels.
    own = selector_from_object({"matchLabels": first(spec, "selector.matchLabels") or {}})
    for template in templates:
        tag = claim_series_tag(record.cluster, record.namespace, f"{template}-{record.name}")
        draft.links.append(made(tag, strength=Strength.USES, templated=False))
        draft.links.append(made(tag, strength=Strength.HINT, selector=own))
    if takes_claims and templates:
        patch = {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}}
        record.detach = Switch(Purpose.DETACH, "set its claims' retention policy to Retain", patch, (observed,))


def need_node(draft: Draft) -> None:
    """Makes a Pod that must stay need its Node, without which Kubernetes deletes it. Runs after the rules.

    Another tool's keep marker does not count: charts copy those into Pod templates, and would pin every Node.
    """
    for ruling in draft.record.rulings:
        if ruling.policy >= Policy.RETAIN and ruling.level < Level.BUILT_IN and not (ruling.marker or ruling.approval):
            draft.need(NODE, draft.text("spec.nodeName"), f"runs on it, and has {ruling}", "", Strength.VITAL)


def erases_claims(draft: Draft, patch: dict[str, Any]) -> bool:
    """Whether a patch would scale down a StatefulSet that then deletes its claims, with nobody's consent."""
    if draft.record.type.key != STATEFUL_SET or first(patch, "spec.replicas") is None:
        return False
    path = "spec.persistentVolumeClaimRetentionPolicy.whenScaled"
    return bool((first(patch, path) or first(draft.obj, path)) == "Delete")


def _finished(kind: str, obj: dict[str, Any]) -> str:
    status = obj.get("status") or {}
    if kind == "Job":
        conditions = status.get("conditions") or ()
        done = any(item["type"] in ("Complete", "Failed") and item["status"] == "True" for item in conditions)
        return "has finished" if done else ""
    return "has finished" if status.get("phase") in ("Succeeded", "Failed") else ""


def _health(kind: str, obj: dict[str, Any]) -> str:
    status = obj.get("status") or {}
    if kind in ("Job", "CronJob"):
        return ""
    if kind == "Pod":
        if any(item["type"] == "Ready" and item["status"] == "True" for item in status.get("conditions") or ()):
            return ""
        waiting = first(status, "containerStatuses[*].state.waiting.reason")
        return f"not ready ({waiting or status.get('phase') or 'Pending'})"
    if status.get("readyReplicas") or status.get("numberReady"):
        return ""
    return "no ready Pod"


ADAPTERS = tuple(Adapter(_read, Types(groups=(group,), kinds=(kind,)), body=True) for group, kind in _TEMPLATES)
