"""Decodes the Secret or ConfigMap in which Helm stores one revision of a release.

A record holds the chart's values, so no message here quotes it.
"""

import base64
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from orchestrator.core.model.references import GroupKind, InputError
from orchestrator.core.model.release import HookPhase
from orchestrator.kube.client import Object
from orchestrator.safe_yaml import YamlError, load_all

MAX_BYTES = 32 * 2**20
MAX_HOOKS = 500
# On the latest revision: its UID, then the phases whose hooks have all succeeded. A restored copy has another UID.
DONE_ANNOTATION = "helm.unwind.dev/hooks-done"
BEFORE_CREATION = "before-hook-creation"
SUCCEEDED = "hook-succeeded"
FAILED = "hook-failed"

_GZIP = b"\x1f\x8b\x08"


class ManifestObject(Struct, frozen=True):
    """An object of the manifest. `namespace` falls back to the release's, whether or not the type has one."""

    kind: GroupKind
    namespace: str
    name: str
    keep: bool


class StoredHook(Struct, frozen=True):
    address: ManifestObject
    body: Object
    events: list[str]
    policies: list[str]
    fingerprint: str


class StoredRelease(Struct, frozen=True):
    objects: list[ManifestObject]
    hooks: list[StoredHook]  # in the order in which Helm runs them
    done: set[HookPhase]


class _Hook(Struct):
    name: str = ""
    manifest: str = ""
    events: list[str] = []
    weight: int = 0
    delete_policies: list[str] = []


class _Info(Struct):
    status: str = ""


class _Release(Struct):
    """The chart and its values are left out, so they are never decoded."""

    namespace: str = ""
    manifest: str = ""
    hooks: list[_Hook] = []
    info: _Info = field(default_factory=_Info)


def decode_record(record: Object, hooks_only: bool = False) -> StoredRelease:
    """With `hooks_only`, the manifest is not parsed, which is most of the work. Raises InputError."""
    metadata = record["metadata"]
    release = _unpack(record)
    namespace = metadata["namespace"]
    if release.namespace not in ("", namespace):
        raise InputError("it was installed into another namespace; delete the object that manages it instead")
    if len(release.hooks) > MAX_HOOKS:
        raise InputError(f"it has more than the limit of {MAX_HOOKS} hooks")
    # After `helm uninstall --keep-history`, only the record is left to remove.
    if release.info.status == "uninstalled":
        return StoredRelease([], [], set())
    ordered = sorted(release.hooks, key=lambda hook: (hook.weight, hook.name))
    uid, *done = (metadata.get("annotations") or {}).get(DONE_ANNOTATION, "").split(" ")
    return StoredRelease(
        [] if hooks_only else [_address(obj, namespace) for obj in _objects(release.manifest)],
        [_hook(hook, obj, namespace) for hook in ordered for obj in _objects(hook.manifest)],
        {phase for phase in HookPhase if uid == metadata["uid"] and phase in done},
    )


def _unpack(record: Object) -> _Release:
    """Decodes the release in a Helm Secret or ConfigMap. Raises InputError if it is malformed or too large."""
    try:
        data = base64.b64decode(record["data"]["release"])
        if record["kind"] == "Secret":
            data = base64.b64decode(data)
        if data.startswith(_GZIP):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        if len(data) <= MAX_BYTES:
            return msgspec.json.decode(data, type=_Release)
    except (KeyError, ValueError, OSError, EOFError, RecursionError, zlib.error, msgspec.MsgspecError):
        raise InputError("it is not a release as Helm 3 or 4 stores one") from None
    raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MiB")


def _objects(manifest: str) -> Iterator[Object]:
    """Yields each object in a release's manifest, including the items of any List."""
    try:
        pending = [value for value, _ in load_all(manifest.encode(), unique_keys=False)]
    except YamlError as error:
        raise InputError(f"line {error.line} of its manifest: {error.summary}") from None
    for obj in pending:
        if not isinstance(obj, dict):
            raise InputError("its manifest holds something that is not a Kubernetes object")
        if str(obj.get("kind")).endswith("List") and isinstance(obj.get("items", ""), list | None):
            pending += obj["items"] or ()
        else:
            yield obj


def _address(obj: Any, namespace: str, suffix: str = "") -> ManifestObject:
    """Returns a manifest object's kind, namespace and name, and whether Helm keeps it on uninstall."""
    try:
        metadata = obj["metadata"]
        name = metadata.get("name") or metadata["generateName"] + suffix
        texts = (obj["apiVersion"].rpartition("/")[0], obj["kind"], metadata.get("namespace") or namespace, name)
        group, kind, namespace, name = msgspec.convert(texts, tuple[str, str, str, str])
        # Helm leaves an object that has this annotation with any value, not only `keep`.
        return ManifestObject(
            (group, kind), namespace, name, "helm.sh/resource-policy" in (metadata.get("annotations") or ())
        )
    except (AttributeError, KeyError, TypeError, msgspec.ValidationError):
        raise InputError("an object in its manifest lacks an apiVersion, a kind or a name") from None


def _hook(hook: _Hook, obj: Object, namespace: str) -> StoredHook:
    """Converts one of Helm's hooks, and fingerprints its manifest and delete policies."""
    policies = hook.delete_policies or [BEFORE_CREATION]
    try:
        fingerprint = hashlib.sha256(msgspec.json.encode((obj, policies))).hexdigest()
    except (TypeError, OverflowError):
        raise InputError("one of its hooks cannot be written as JSON") from None
    # A generated name comes from the manifest, so that a second run finds the same object.
    return StoredHook(_address(obj, namespace, fingerprint[:5]), obj, hook.events, policies, fingerprint)
