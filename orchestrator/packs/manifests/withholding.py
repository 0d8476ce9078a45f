"""Takes secret values out of a manifest, for everything that Unwind stores in clear or prints.

A Secret's values are known by their place, and so are the fields that a pack names. Elsewhere they are known by the
field's name or the value's form. The rules lean towards withholding, since the whole backup still has the value.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from orchestrator.core.model.fields import find, first, parse_path

WITHHELD_ANNOTATION = "unwind.dev/withheld"

Manifest = dict[str, Any]

# Annotations in which a tool keeps a whole copy of the object, perhaps an older or a compressed one.
_COPY = re.compile(r".*last-applied.*|kapp\.k14s\.io/original.*|objectset\.rio\.cattle\.io/applied")
_KUBECTL_COPY = "kubectl.kubernetes.io/last-applied-configuration"
_WORDS = (
    r"pass(word|wd|phrase)|token|credentials?|connection[-_]?string|(client|app|api|shared|jwt|webhook)[-_]?secret"
    r"|(api|private|access|account|encryption|signing|license|master|auth)[-_]?key"
)
# A field called `secret` or `secretKey` names a Secret or one of its keys. A variable so called holds the value.
_FIELD = re.compile(rf".*({_WORDS})", re.IGNORECASE)
_SHORT_WORDS = r"secret([-_.]?key([-_.]?base)?)?|pass|pwd?|key|auth|authorization|dsn|salt"
_VARIABLE = re.compile(rf"(?!.*(TLS|CERT|PULL).*SECRET)([A-Z0-9_]*_)?({_SHORT_WORDS.upper()})")
_SETTING = re.compile(rf"(.*[-_.])?({_SHORT_WORDS})", re.IGNORECASE)
_NOT_A_VALUE = re.compile(r"|true|false|\$\(\w+\)|\$\{\w+\}|\{\{.*\}\}", re.IGNORECASE)
_TEXT = re.compile(
    rf"""://[^\s:/@]{{0,200}}:[^\s/@$%{{<][^\s/@]{{0,500}}@                    # a URL with a password
      | PRIVATE\ KEY(\ BLOCK)?----- | AGE-SECRET-KEY-1
      | ({_WORDS}|secret([-_.]?key)?|(?<![a-z])(pass|pwd|auth)|_key)
        ["']?[ \t]*(=>?|:|>)[ \t]*["']?(?!true\b|false\b|\$[({{])[^\s"'{{<\[]   # a setting, in most notations
      | \b(requirepass|masterauth|bearer|identified\ by)\ +\S
      | (?-i:\b(AKIA[A-Z0-9]{{16}}|gh[pousr]_\w{{20}}|glpat-\w|xox[abpr]-\w|eyJ[\w-]{{10,200}}\.eyJ))  # known tokens
      | hooks\.slack\.com/services/
      | (?-i:\AH4sI)                                  # gzip in base64, which cannot be searched: Helm's record
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Text with both of these holds a Secret's manifest.
_MANIFEST = (re.compile(r"""\bkind["']?: *["']?Secret\b"""), re.compile(r"""\b(data|stringData)["']?:"""))
_SELECTORS = frozenset({"labels", "matchLabels", "selector", "nodeSelector"})


def is_copy(annotation: str) -> bool:
    return _COPY.fullmatch(annotation) is not None


def withheld_fields(manifest: Manifest) -> str:
    """Returns the fields that a manifest lacks, as its annotation lists them."""
    return str((manifest["metadata"].get("annotations") or {}).get(WITHHELD_ANNOTATION, ""))


def withhold(manifest: Manifest, secret_fields: Sequence[str] = ()) -> list[str]:
    """Removes the secret values in place. Returns the paths of those that the object needs, and annotates them."""
    paths = [path for path in secret_fields if drop(manifest, path)]
    applied = first(manifest, f'metadata.annotations["{_KUBECTL_COPY}"]')
    if manifest["kind"] == "CustomResourceDefinition":
        # A CRD describes such fields, and holds no value.
        paths += _walk(manifest["metadata"], "metadata")
    else:
        paths += _walk(manifest, "")
    if paths:
        annotate(manifest, WITHHELD_ANNOTATION, ", ".join(paths))
    elif applied and manifest["kind"] != "Secret" and _is_clean(applied, secret_fields):
        # Without its copy, the next `kubectl apply` would not know which fields to remove.
        annotate(manifest, _KUBECTL_COPY, applied)
    return paths


def split_path(path: str) -> tuple[str, str]:
    """Returns the path of the map that holds a field, and the field's key."""
    _, key = parse_path(path)[-1]
    return path[: path.rindex(key)].rstrip(".[\"'"), key


def drop(manifest: Manifest, path: str) -> bool:
    """Removes a field, and returns whether it had a value."""
    parent, key = split_path(path)
    holders = find(manifest, parent) if parent else [manifest]
    dropped = [holder.pop(key, None) for holder in holders if isinstance(holder, dict)]
    return any(dropped)


def annotate(manifest: Manifest, key: str, value: str) -> None:
    manifest["metadata"].setdefault("annotations", {})[key] = value


def _is_clean(text: str, secret_fields: Sequence[str]) -> bool:
    try:
        copy = msgspec.json.decode(text)
        return not (any(map(is_copy, copy["metadata"].get("annotations") or ())) or withhold(copy, secret_fields))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def _walk(node: Any, path: str) -> Iterator[str]:
    """Removes the secret values below `node`, and yields the path of each."""
    if isinstance(node, list):
        yield from _walk_list(node, path)
    elif isinstance(node, dict):
        yield from _walk_map(node, path)


def _walk_list(node: list[Any], path: str) -> Iterator[str]:
    previous = None
    for index, item in enumerate(node):
        if isinstance(item, str) and _is_secret_argument(item, previous):
            node[index] = ""
            yield f"{path}[{index}]"
        else:
            yield from _walk(item, f"{path}[{index}]")
        previous = item


def _walk_map(node: Manifest, path: str) -> Iterator[str]:
    prefix = f"{path}." if path else ""
    for key, value in list(node.items()):
        if key == "annotations" and isinstance(value, dict):
            for copy in list(filter(is_copy, value)):
                del value[copy]
        # A ConfigMap's `secret` or `db.pass` is a setting, and names no Secret.
        is_setting = path == "data" and _is_value(value) and _SETTING.fullmatch(key)
        if is_setting or _is_secret(node, key):
            del node[key]
            yield prefix + key
        elif key not in _SELECTORS:
            yield from _walk(value, prefix + key)


def _is_secret_argument(argument: str, previous: object) -> bool:
    if isinstance(previous, str) and previous.startswith("--") and "=" not in previous and _is_secret_name(previous):
        return not argument.startswith("-") or _holds_secret(argument) or _sets_secret(argument)
    return _holds_secret(argument) or _sets_secret(argument)


def _is_secret(node: Manifest, key: str) -> bool:
    value = node[key]
    if key == "binaryData" or (key in ("data", "stringData") and node.get("kind") == "Secret"):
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
