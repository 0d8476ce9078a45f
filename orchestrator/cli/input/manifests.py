"""Reads the targets of `-f` and `-k`, and rule files, from files, folders, standard input and kustomizations."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from orchestrator.core.graph.targets import Wanted
from orchestrator.core.model.references import NAMESPACE_NAME, InputError
from orchestrator.core.model.selectors import Selector
from orchestrator.engine.resources import POLICIES, kind_of
from orchestrator.packs.documents import MAX_BYTES, Document, parse_documents
from orchestrator.safe_yaml import MAX_VALUES

_SUFFIXES = (".yaml", ".yml", ".json")
_Inputs = Iterable[tuple[str, bytes]]  # the name and content of each


def read_manifests(names: list[str], recursive: bool, namespace: str | None, selector: Selector) -> list[Wanted]:
    where = ", ".join("standard input" if name == "-" else name for name in names)
    return _read(_inputs(names, recursive), where, namespace, selector)


def read_kustomization(folder: str, namespace: str | None, selector: Selector) -> list[Wanted]:
    """Build it with the user's own kubectl, so that the objects are those that `kubectl apply -k` made."""
    if not folder:
        raise InputError("-k needs a folder")
    try:
        built = subprocess.run(["kubectl", "kustomize", "--", folder], capture_output=True)
    except OSError as error:
        instead = "or pipe the objects in: kustomize build DIR | unwind delete -f -"
        raise InputError(f"-k cannot run kubectl: {error.strerror}. Put it on PATH, {instead}") from None
    if built.returncode:
        raise InputError(f"kubectl kustomize {folder}: {' '.join(built.stderr.decode(errors='replace').split())}")
    return _read([(f"kubectl kustomize {folder}", built.stdout)], folder, namespace, selector)


def read_policies(names: list[str]) -> list[dict[str, Any]]:
    """Returns the DeletionPolicies among the objects in these files."""
    objects = _selected(_inputs(names, recursive=False), None, Selector())
    policies = [obj for obj, wanted in objects if wanted.type == kind_of(POLICIES)]
    if not policies:
        raise InputError(f"no DeletionPolicy in {', '.join(names)}")
    return policies


def _read(inputs: _Inputs, where: str, namespace: str | None, selector: Selector) -> list[Wanted]:
    wanted = [each for _, each in _selected(inputs, namespace, selector)]
    if not wanted:
        raise InputError(f"no objects {'with those labels ' if selector.requirements else ''}in {where}")
    return wanted


def _selected(inputs: _Inputs, namespace: str | None, selector: Selector) -> Iterator[tuple[dict[str, Any], Wanted]]:
    for source, data in inputs:
        for line, document in _documents(data, source):
            try:
                yield from ((o, _wanted(o, namespace)) for o in _objects(document) if selector.matches(_labels(o)))
            except InputError as error:
                raise InputError(f"{source}:{line}: {error}") from None


def _inputs(names: list[str], recursive: bool) -> _Inputs:
    for name in dict.fromkeys(names):
        if name == "-":
            yield "standard input", sys.stdin.buffer.read(MAX_BYTES + 1)
            continue
        if not name or "://" in name:
            raise InputError(f"-f takes a file, a folder or -, not {name!r}")
        try:
            for path in _files(Path(name), recursive) if Path(name).is_dir() else [Path(name)]:
                with path.open("rb") as file:
                    yield str(path), file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{error.filename or name}: {error.strerror}") from None


def _files(folder: Path, recursive: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.is_dir():
            # As for kubectl, which never created what `app.YAML` or `app.yaml.bak` names.
            yield from [path] if path.suffix in _SUFFIXES else ()
        elif recursive and not path.is_symlink():
            yield from _files(path, recursive)


def _documents(data: bytes, source: str) -> list[tuple[int, Any]]:
    """Parse a stream of JSON values or else YAML, as kubectl does. Bad JSON gets the YAML reader's message."""
    try:
        within_limits = len(data) <= MAX_BYTES and data.count(b",") + data.count(b"[") <= MAX_VALUES
        text = data.decode("utf-8-sig") if within_limits else ""
        found = []
        at = 0
        line = 1
        counted = 0
        while (start := text.find("{", at)) >= 0 and not text[at:start].strip():
            line = line + text.count("\n", counted, start)
            counted = start
            value, at = json.JSONDecoder().raw_decode(text, start)
            found.append((line, value))
        if found and not text[at:].strip():
            return found
    except (ValueError, RecursionError):
        pass
    documents = parse_documents(data, source, unique_keys=False)
    for document in documents:
        _check_one_object(document)
    return [(document.line, document.value) for document in documents]


def _check_one_object(document: Document) -> None:
    """Of a key written twice the last counts, as for kubectl. Two whole objects are a slip that would skip one."""
    keys = [key.value for key, _ in document.node.value] if isinstance(document.value, dict) else []
    if keys.count("kind") > 1 and keys.count("metadata") > 1:
        raise document.error("duplicate keys kind and metadata: put a line of --- between two objects")


def _objects(document: Any) -> Iterator[dict[str, Any]]:
    pending = [document]
    while pending:
        obj = pending.pop()
        if not isinstance(obj, dict):
            raise InputError("this is not a Kubernetes object: it has no apiVersion, kind or metadata")
        kind = str(obj.get("kind"))
        if not (kind.endswith("List") and "items" in obj):
            yield obj
        elif isinstance(items := obj["items"] or [], list):
            # The API server leaves the type out of a typed list's items.
            implied = {"apiVersion": obj.get("apiVersion"), "kind": kind[:-4]} if kind != "List" else {}
            pending += [implied | item if isinstance(item, dict) else item for item in reversed(items)]
        else:
            raise InputError(f"the items of a {kind} must be a list")


def _labels(obj: dict[str, Any]) -> dict[str, str]:
    labels = obj["metadata"].get("labels") if isinstance(obj.get("metadata"), dict) else None
    return labels if isinstance(labels, dict) else {}


def _wanted(obj: dict[str, Any], flag: str | None) -> Wanted:
    api_version = _text(obj, "apiVersion")
    kind = _text(obj, "kind")
    metadata = obj["metadata"] if isinstance(obj.get("metadata"), dict) else {}
    name = _text(metadata, "name", f"metadata.name of a {kind}")
    namespace = (
        _text(metadata, "namespace", "metadata.namespace") if metadata.get("namespace") not in (None, "") else ""
    )
    if namespace and not NAMESPACE_NAME.fullmatch(namespace):
        raise InputError(f"{namespace[:100]!r} is not a namespace name")
    if not (kind.isalnum() and api_version.isprintable() and api_version == api_version.strip()):
        raise InputError(f"{api_version[:100]!r} and {kind[:100]!r} are not an apiVersion and a kind")
    if name != name.strip() or not name.isprintable() or "/" in name or "%" in name or "{{" in name or "${" in name:
        raise InputError(f"{name[:100]!r} is not an object name")
    if flag and namespace and namespace != flag:
        raise InputError(f"{kind} {name} is in namespace {namespace}, but -n says {flag}")
    return Wanted((api_version.rpartition("/")[0], kind), name, namespace=namespace)


def _text(fields: dict[str, Any], key: str, called: str = "") -> str:
    value = fields.get(key)
    if value in (None, ""):
        raise InputError(f"{called or key} is missing")
    if not isinstance(value, str):
        raise InputError(f"{called or key} is not text: put it in quotes")
    return value
