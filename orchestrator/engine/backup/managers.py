"""Field managers: saves who owned each field of an object, and gives the fields back after a restore. No I/O.

Whatever a restore writes belongs to the manager `unwind`. Left so, the next server-side apply by Helm or kubectl would
conflict with it, and could never remove a field.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from orchestrator.kube.client import FIELD_MANAGER, Object

_Path = tuple[str, ...]
_FINALIZERS = ("f:metadata", "f:finalizers")
_ITSELF = "."  # in fieldsV1, marks that a map or a list is itself owned


def saved_managers(obj: Object, earlier: Sequence[Object]) -> tuple[Object, ...]:
    """Returns the entries to save. `earlier` are those that were saved before the run patched the object."""
    entries = obj["metadata"].get("managedFields") or ()
    if earlier:
        entries = handed_back(earlier, entries, {})
    return tuple(each for each in entries if not _is_ours(each) and each.get("subresource") != "status")


def is_written_by_unwind(obj: Object) -> bool:
    return any(map(_is_ours, obj["metadata"].get("managedFields") or ()))


def handed_back(saved: Sequence[Object], live: Sequence[Object], new_uids: Mapping[str, str]) -> list[Object]:
    """Returns the managedFields in which the saved managers own their fields again, and Unwind owns none.

    A field that someone else has written since stays theirs. `new_uids` has each owner's new UID by its old one.
    """
    others = {_key(each): each for each in live if not _is_ours(each)}
    taken = _fields_of(others.values()) - _fields_of(filter(_is_ours, live))
    for entry in saved:
        present = others.get(_key(entry))
        fields = _fields_of([_with_uids(entry, new_uids)]) - taken
        if present:
            others[_key(entry)] = present | {"fieldsV1": _as_tree(fields | _fields_of([present]))}
        elif fields:
            others[_key(entry)] = entry | {"fieldsV1": _as_tree(fields)}
    return list(others.values())


def declared_finalizers(obj: Object, managers: Sequence[Object]) -> list[str]:
    """Returns the finalizers that the object's author wrote with the rest of it. Controllers add their own again."""
    finalizers = obj["metadata"].get("finalizers")
    if not (finalizers and managers):
        return []
    authored = max((_fields_of([each]) for each in managers), key=lambda fields: len(_beside_finalizers(fields)))
    if not _beside_finalizers(authored):
        return []
    return [each for each in finalizers if (*_FINALIZERS, f"v:{json.dumps(each)}") in authored]


def owns(managers: Iterable[Object], key: str) -> bool:
    """Whether some manager wrote a field with this key. None owns a value that the API server allocated."""
    return any(path[-1] == f"f:{key}" for path in _fields_of(managers))


def _is_ours(entry: Object) -> bool:
    return bool(entry.get("manager") == FIELD_MANAGER)


def _key(entry: Object) -> tuple[object, ...]:
    """Returns what the API server tells entries apart by. An applier has one entry for all API versions."""
    version = entry.get("apiVersion") if entry.get("operation") == "Update" else None
    return entry.get("manager"), entry.get("operation"), entry.get("subresource"), version


def _with_uids(entry: Object, new_uids: Mapping[str, str]) -> Object:
    """Returns the managedFields entry with each old UID replaced by its new one."""
    if not new_uids:
        return entry
    text = json.dumps(entry)
    for old, new in new_uids.items():
        text = text.replace(old, new)
    changed: Object = json.loads(text)
    return changed


def _beside_finalizers(fields: set[_Path]) -> list[_Path]:
    return [path for path in fields if path[:2] != _FINALIZERS]


def _fields_of(entries: Iterable[Object]) -> set[_Path]:
    return {path for entry in entries for path in _paths(entry.get("fieldsV1") or {}, ())}


def _paths(tree: Object, prefix: _Path) -> Iterator[_Path]:
    """Yields the path of each field that a `fieldsV1` tree owns."""
    for key, below in tree.items():
        if key == _ITSELF:
            yield prefix
        elif below:
            yield from _paths(below, (*prefix, key))
        else:
            yield (*prefix, key)


def _as_tree(fields: set[_Path]) -> Object:
    """Builds a `fieldsV1` tree from the paths of the owned fields."""
    tree: Object = {}
    # Longer paths go first, so that a map which is itself owned already has its keys.
    for path in sorted(fields, reverse=True):
        node = tree
        for key in path:
            node = node.setdefault(key, {})
        if node:
            node[_ITSELF] = {}
    return tree
