"""References between cloud resources, which give a name but no kind: `vpcIdRef.name`, `kmsKeyRef.from.name`.

The field's last words usually spell the kind. Any other resource of the provider with that name is a weak guess.
"""

import re
from collections.abc import Iterator
from typing import Any

from orchestrator.core.model.fields import find, first
from orchestrator.core.model.links import Link, Relation, Strength, Tag
from orchestrator.core.model.selectors import selector_from_object
from orchestrator.packs.ecosystem.addresses import read_address
from orchestrator.packs.ecosystem.cloud_operators import GOOGLE
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_FIELD = re.compile(r"(.+?)(?:Ids?|IDs?|Arns?|ARNs?|Names?|Identifier)?(Refs?|Selector)")
_WORD = re.compile(r"(?:^[a-z0-9]+|[A-Z]+(?![a-z])|[A-Z][a-z0-9]*)")
_KINDS = {"memberOf": "Role", "owner": "Role", "replicateSourceDb": "Instance", "sourceDBInstance": "DBInstance"}
_ACK = "services.k8s.aws"
_GOOGLE = "cnrm.cloud.google.com"


def follow_crossplane(draft: Draft) -> None:
    # rds.aws.m.upbound.io and ec2.aws.m.upbound.io are one provider.
    provider = ".".join(draft.record.type.group.replace(".m.", ".").split(".")[-3:])
    _offer(draft, provider)
    for section in ("spec.forProvider", "spec.initProvider"):
        for path, stem, value, siblings in _fields(first(draft.obj, section), section):
            if path.endswith("SecretRef"):
                if secret := read_address(draft, value, path, SECRET):
                    draft.need(SECRET, secret.name, f"named in {path}", secret.namespace)
            elif not path.endswith("Selector"):
                _refer(draft, provider, path, stem, value)
            elif value.get("matchLabels") and not any(key.startswith(stem) and "Ref" in key for key in siblings):
                # Once the provider has chosen, it writes the reference beside the selector.
                selector = selector_from_object({"matchLabels": value["matchLabels"]})
                for kind in _kinds(stem):
                    tag = _tag(draft, provider, draft.record.namespace, "", kind)
                    link = Link(Relation.NEEDS, tag, f"selected by {path}", selector=selector, strength=Strength.HINT)
                    draft.links.append(link)


def _ack(draft: Draft) -> None:
    _offer(draft, _ACK)
    draft.read_health("ACK.Recoverable", "True")
    draft.read_health("ACK.Terminal", "True")
    for path, stem, value, _ in _fields(draft.obj.get("spec"), "spec"):
        for reference in find(value, "from"):
            _refer(draft, _ACK, path, stem, reference)


def _config_connector(draft: Draft) -> None:
    record = draft.record
    _offer(draft, _GOOGLE)
    # Its kinds start with their service, which the field leaves out: `networkRef` is a ComputeNetwork.
    draft.tags += (_tag(draft, _GOOGLE, record.namespace, record.name, word) for word in _kinds(record.type.kind))
    for path, stem, value, _ in _fields(draft.obj.get("spec"), "spec"):
        name = value.get("name")
        kind = value.get("kind")
        if stem == "secretKey":
            draft.need(SECRET, name or "", f"named in {path}")
        elif name:  # the alternative is `external`, which names no object
            _refer(draft, _GOOGLE, path, kind.lower() if isinstance(kind, str) else stem, value)


def _offer(draft: Draft, provider: str) -> None:
    record = draft.record
    kind = draft.record.type.kind.lower()
    for name, word in ((record.name, kind), (record.name, ""), ("", kind)):
        draft.tags.append(_tag(draft, provider, record.namespace, name, word))


def _refer(draft: Draft, provider: str, path: str, stem: str, reference: Any) -> None:
    name = first(reference, "name")
    namespace = first(reference, "namespace") or draft.record.namespace
    if not (name and isinstance(name, str) and isinstance(namespace, str)):
        draft.note(f"{path} does not give a name, so it was not followed")
        return
    for kind in _kinds(stem):
        tag = _tag(draft, provider, namespace, name, kind)
        draft.links.append(Link(Relation.NEEDS, tag, f"named in {path}", strength=Strength.USES))
    tag = _tag(draft, provider, namespace, name, "")
    draft.links.append(Link(Relation.NEEDS, tag, f"has the name given in {path}", strength=Strength.HINT))


def _tag(draft: Draft, provider: str, namespace: str, name: str, kind: str) -> Tag:
    return ("resource", draft.record.cluster, provider, namespace, name, kind)


def _kinds(stem: str) -> list[str]:
    words = _WORD.findall(_KINDS.get(stem, stem))
    return ["".join(words[start:]).lower() for start in range(len(words))]


def _fields(node: Any, path: str) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    """Each reference or selector at any depth: its path, its field's stem, its value and the map that holds it."""
    if isinstance(node, list):
        for item in node:
            yield from _fields(item, path)
    elif isinstance(node, dict):
        for key, value in node.items():
            if match := _FIELD.fullmatch(key):
                for item in value if isinstance(value, list) else [value]:
                    if isinstance(item, dict):
                        yield f"{path}.{key}", match[1], item, node
            elif key not in ("manifest", "values"):  # another cluster's objects, and a chart's own settings
                yield from _fields(value, f"{path}.{key}")


ADAPTERS = (Adapter(_ack, Types(groups=(f"*.{_ACK}",)), body=True), Adapter(_config_connector, GOOGLE, body=True))
