"""A stand-in operator for every custom resource of the stacks, and a view of all their objects."""

import contextlib
import queue
import threading
from functools import partial

from orchestrator.sandbox.client import FAILURES
from tests.differential.stacks import API_VERSIONS, CLAIM, CUSTOM_KINDS, Cleanup, Fate
from tests.support import manifests as m
from tests.support.sandbox.controller import add_finalizer, remove_finalizer, terminating
from tests.support.sandbox.informer import Informer

FINALIZER = "acme.io/cleanup"
# A ConfigMap in each namespace that is never a target, and is the second owner of shared parts.
KEEPER = "keeper"

WATCHED = API_VERSIONS | {"Namespace": "v1", "PersistentVolume": "v1"}
WORKERS = 12

_RETRY_SECONDS = 0.3


def create_part(api, item, owner, field_manager):
    namespace = owner["metadata"]["namespace"]
    manifest = item.manifest(namespace)
    references = [m.owner_reference(owner, controller=item.controlled)]
    if item.shared:
        references.append(m.owner_reference(api.get(m.configmap(KEEPER, namespace))))
    manifest["metadata"]["ownerReferences"] = references
    collection = api.path(manifest).rpartition("/")[0]
    return api.request("POST", f"{collection}?fieldManager={field_manager}", manifest)


class Operator(contextlib.ExitStack):
    """`objects` has every watched object by namespace and name. `records` has what stands behind the resources."""

    def __init__(self, api):
        super().__init__()
        self.objects = {}
        self.records = set()
        self.remade = set()
        self._api = api
        self._items = {}
        self._made = set()
        self._reported = set()
        self._queues = [queue.SimpleQueue() for _ in range(WORKERS)]  # each object always goes to the same one
        self._queued = set()

    def __enter__(self):
        for kind, api_version in WATCHED.items():
            self.callback(Informer(self._api, api_version, kind, None, partial(self._observe, kind)).close)
        for keys in self._queues:
            worker = threading.Thread(target=self._work, args=[keys], name="operator", daemon=True)
            worker.start()
            self.callback(worker.join)
            self.callback(keys.put, None)
        return self

    def learn(self, stack):
        self._items |= {item.name: (stack, item) for item in stack.items}

    def _observe(self, kind, change):
        metadata = change.obj["metadata"]
        namespace = metadata.get("namespace", "")
        key = (namespace, metadata["name"])
        if change.gone:
            self.objects.pop(key, None)
        else:
            self.objects[key] = {**change.obj, "kind": kind, "apiVersion": WATCHED[kind]}
        if known := self._items.get(metadata["name"]):
            item = known[1]
            for each in (item, item.owner, *item.parts):
                if each and each.kind in CUSTOM_KINDS:
                    self._enqueue((namespace, each.name))

    def _enqueue(self, key):
        if key not in self._queued:
            self._queued.add(key)
            self._queues[hash(key) % WORKERS].put(key)

    def _work(self, keys):
        while key := keys.get():
            self._queued.discard(key)
            try:
                if obj := self.objects.get(key):
                    reconcile = self._finalize if terminating(obj) else self._maintain
                    reconcile(obj, *self._items[key[1]])
            except FAILURES:
                threading.Timer(_RETRY_SECONDS, self._enqueue, [key]).start()

    def _maintain(self, obj, stack, item):
        namespace = obj["metadata"]["namespace"]
        if obj["metadata"]["uid"] not in self._reported:
            if item.cleanup is not Cleanup.NONE:
                add_finalizer(self._api, obj, FINALIZER, stack.status_manager)
                self.records.add((namespace, item.name))
            self._api.patch(obj, {"status": {"ready": True}}, "status", stack.status_manager)
            self._reported.add(obj["metadata"]["uid"])
        for part in item.parts:
            if not part.attached_by:
                self._maintain_part(obj, part, stack.parts_manager)

    def _maintain_part(self, owner, part, field_manager):
        key = (owner["metadata"]["namespace"], part.name)
        found = self.objects.get(key)
        if key not in self._made:
            create_part(self._api, part, owner, field_manager)
            self._made.add(key)
        elif not part.recreated or (found and _is_linked(found, owner)) or not self._lives(owner):
            return
        elif not (found := self._api.find(part.manifest(key[0]))):
            create_part(self._api, part, owner, field_manager)
            self.remade.add(key)
        elif not _is_linked(found, owner):
            reference = m.owner_reference(owner, controller=part.controlled)
            self._set_owners(found, [*_owners(found), reference], field_manager)

    def _finalize(self, obj, stack, item):
        if FINALIZER not in obj["metadata"].get("finalizers", ()):
            return
        namespace = obj["metadata"]["namespace"]
        owner = item.owner and self.objects.get((namespace, item.owner.name))
        if item.cleanup is Cleanup.AFTER_OWNER and owner and not terminating(owner):
            return
        settled = [self._settle_part(obj, part, stack.parts_manager) for part in item.parts]
        if all(settled):
            if item.cleanup is not Cleanup.WHILE_OWNED or (owner and self._lives(owner)):
                self.records.discard((namespace, item.name))
            remove_finalizer(self._api, obj, FINALIZER, stack.status_manager)

    def _settle_part(self, owner, part, field_manager):
        """Does to a part what the owner's finalizer does. Returns whether the finalizer need not wait for it."""
        found = part.fate is not Fate.NOTHING and self.objects.get((owner["metadata"]["namespace"], part.name))
        if not found:
            return True
        if part.fate is Fate.ERASE:
            if not terminating(found):
                self._api.delete(found)
            # A claim goes only after its Pod, which goes only after the owner.
            return part.kind == CLAIM
        if _is_linked(found, owner):
            others = [each for each in _owners(found) if each["uid"] != owner["metadata"]["uid"]]
            self._set_owners(found, others, field_manager)
        return True

    def _set_owners(self, obj, owners, field_manager):
        metadata = {"ownerReferences": owners or None, "resourceVersion": obj["metadata"]["resourceVersion"]}
        self._api.patch(obj, {"metadata": metadata}, field_manager=field_manager)

    def _lives(self, address):
        """Whether neither the object nor its Namespace is going. It asks the server, so that a lag decides nothing."""
        found = (self._api.find(each) for each in (address, m.namespace(address["metadata"]["namespace"])))
        return all(each and not terminating(each) for each in found)


def _owners(obj):
    return obj["metadata"].get("ownerReferences", [])


def _is_linked(part, owner):
    return any(each["uid"] == owner["metadata"]["uid"] for each in _owners(part))
