"""Takes secret values out of a manifest, for everything that Unwind stores or prints.

A Secret's values are known by their place. Elsewhere they are known by the field's name or the value's form.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from orchestrator.core.model.fields import find

WITHHELD_ANNOTATION = "unwind.dev/withheld"

Manifest = dict[str, Any]

# Annotations in which a tool keeps a whole copy of the object, perhaps an older or a compressed one.
_COPY = re.compile(r".*last-applied.*|kapp\.k14s\.io/original.*|objectset\.rio\.cattle\.io/applied")
_KUBECTL_COPY = "kubectl.kubernetes.io/last-applied-configuration"
# Fields that hold anything a user likes, and often a password.
_FREE_FORM = {
    "helm.crossplane.io": ("spec.forProvider.values", "spec.forProvider.set"),
    "helm.m.crossplane.io": ("spec.forProvider.values", "spec.forProvider.set"),
    "helm.toolkit.fluxcd.io": ("spec.values", "spec.postRenderers"),
    "helm.cattle.io": ("spec.valuesContent", "spec.set"),
    "kustomize.toolkit.fluxcd.io": ("spec.postBuild.substitute", "spec.patches"),
    "argoproj.io": tuple(
        f"{spec}.{source}.helm.{field}"
        for spec in ("spec", "spec.template.spec")
        for source in ("source", "sources[*]")
        for field in ("values", "valuesObject", "parameters")
    ),
}
_WORDS = r"pass(word|wd|phrase)|token|(api|private|secret[-_]?access)[-_]?key|client[-_]?secret"
# A field called `secret` or `secretKey` names a Secret or one of its keys. A variable so called holds the value.
_FIELD = re.compile(rf".*({_WORDS})", re.IGNORECASE)
_VARIABLE = re.compile(r"(?!.*(TLS|CERT|PULL))([A-Z0-9_]*_)?(SECRET(_KEY(_BASE)?)?|PASS|PWD)")
_NOT_A_VALUE = re.compile(r"|true|false|\$\(\w+\)|\$\{\w+\}|\{\{.*\}\}", re.IGNORECASE)
# In any text: a URL with a password, a private key, or a setting of a password.
_TEXT = re.compile(
    r"""://[^\s:/@]{0,200}:[^\s/@$%{<][^\s/@]{0,500}@ | PRIVATE\ KEY-----
      | pass(word|wd)["']?(=|:\ *)["']?[\w+/]
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Text with both of these holds a Secret's manifest.
_MANIFEST = (re.compile(r"""\bkind["']?: *["']?Secret\b"""), re.compile(r"""\b(data|stringData)["']?:"""))
# Whatever the rules above find has one of these in it. Most objects have none, and need no walk.
_HINT = re.compile(rb"pass|pwd|token|secret|key|://|applied|original")
_SELECTORS = frozenset({"labels", "matchLabels", "selector", "nodeSelector"})


def is_copy(annotation: str) -> bool:
    return _COPY.fullmatch(annotation) is not None


def withhold(manifest: Manifest) -> list[str]:
    """Removes the secret values in place, and returns the paths of those that the object cannot do without."""
    group = manifest["apiVersion"].rpartition("/")[0]
    paths = [path for path in _FREE_FORM.get(group, ()) if drop(manifest, path)]
    if not (paths or _HINT.search(msgspec.json.encode(manifest).lower())):
        return []
    annotations = manifest["metadata"].get("annotations") or {}
    applied = annotations.get(_KUBECTL_COPY)
    # A CRD describes such fields, and holds no value.
    paths += _walk(manifest["metadata"], "metadata") if group == "apiextensions.k8s.io" else _walk(manifest, "")
    # Without its copy, the next `kubectl apply` would not know which fields to remove.
    if applied and not paths and manifest["kind"] != "Secret" and _is_clean(applied):
        annotations[_KUBECTL_COPY] = applied
    return paths


def drop(manifest: Manifest, path: str) -> bool:
    """Removes a field, and returns whether it had a value."""
    parent, _, key = path.rpartition(".")
    dropped = [holder.pop(key, None) for holder in find(manifest, parent) if isinstance(holder, dict)]
    return any(dropped)


def annotate(manifest: Manifest, key: str, value: str) -> None:
    manifest["metadata"].setdefault("annotations", {})[key] = value


def _is_clean(text: str) -> bool:
    try:
        copy = msgspec.json.decode(text)
        return not (any(map(is_copy, copy["metadata"].get("annotations") or ())) or withhold(copy))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def _walk(node: Any, path: str) -> Iterator[str]:
    if isinstance(node, list):
        for index, item in enumerate(node):
            flag = node[index - 1] if index else None
            follows_flag = isinstance(flag, str) and flag.startswith("--") and "=" not in flag and _is_secret_name(flag)
            if isinstance(item, str) and (
                _holds_secret(item) or _sets_secret(item) or (follows_flag and item[:1] != "-")
            ):
                node[index] = ""
                yield f"{path}[{index}]"
            else:
                yield from _walk(item, f"{path}[{index}]")
    elif isinstance(node, dict):
        prefix = f"{path}." if path else ""
        for key, value in list(node.items()):
            if key == "annotations" and isinstance(value, dict):
                for copy in list(filter(is_copy, value)):
                    del value[copy]
            if _is_secret(node, key):
                del node[key]
                yield prefix + key
            elif key not in _SELECTORS:
                yield from _walk(value, prefix + key)


def _is_secret(node: Manifest, key: str) -> bool:
    value = node[key]
    if key in ("data", "stringData") and node.get("kind") == "Secret":
        return bool(value)
    if isinstance(value, dict):
        # As in Config Connector's `password: {value: ...}`.
        return _is_value(value.get("value")) and (_is_secret_name(key) or "secret" in key.lower())
    # As in a container's `env`.
    name = node["name"] if key == "value" and isinstance(node.get("name"), str) else key
    return _is_value(value) and (_is_secret_name(name) or _holds_secret(value))


def _holds_secret(text: str) -> bool:
    return bool(_TEXT.search(text)) or all(part.search(text) for part in _MANIFEST)


def _sets_secret(argument: str) -> bool:
    name, _, value = argument.partition("=")
    return _is_value(value) and _is_secret_name(name)


def _is_value(value: object) -> bool:
    return isinstance(value, str) and not _NOT_A_VALUE.fullmatch(value)


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    return len(name) < 256 and bool(_FIELD.fullmatch(name) or _VARIABLE.fullmatch(name))
