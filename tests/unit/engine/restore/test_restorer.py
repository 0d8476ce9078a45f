"""A restore's last stage, over a hub that only records."""

from types import SimpleNamespace

from orchestrator.engine.backup.format import ABANDONED_LABEL, BackupEntry, Fate
from orchestrator.engine.backup.reading import Saved
from orchestrator.engine.restore.items import Item, Move
from orchestrator.engine.restore.plan import RestorePlan
from orchestrator.engine.restore.restorer import Restorer


async def test_remnants_of_what_is_back_are_cleared_while_someone_else_removes_them():
    moves = {"one": Move.EXISTS, "two": Move.EXISTS, "missing": Move.MISSING}
    items = [
        Item(Saved("hub", BackupEntry(uid, uid, "buckets", 0, Fate.ORPHANED, adopts=True), None), move)
        for uid, move in moves.items()
    ]
    remnants = {
        uid: {"metadata": {"name": uid, "uid": f"remnant-{uid}"}, "spec": {"object": {"cluster": "hub", "uid": uid}}}
        for uid in moves
    }
    deleted = []

    async def delete(api, namespace, name, uid, version, propagation):
        deleted.append(uid)
        remnants.clear()

    hub = SimpleNamespace(client=SimpleNamespace(delete=delete, width=32))
    clusters = SimpleNamespace(hub=hub, store=lambda api: SimpleNamespace(objects=remnants))
    restorer = Restorer(clusters, RestorePlan(items, []), patience=0)
    await restorer.run()
    assert (deleted, restorer.failures) == (["remnant-one", "remnant-two"], {})


async def test_the_remnant_of_an_object_that_was_abandoned_during_a_delete_stays():
    item = Item(Saved("hub", BackupEntry("blue", "uid", "widgets", 0, Fate.DELETED), None), Move.EXISTS)
    metadata = {"name": "leak", "uid": "remnant", "labels": {ABANDONED_LABEL: "uid"}}
    remnants = {"leak": {"metadata": metadata, "spec": {"object": {"cluster": "hub", "uid": "uid"}}}}
    hub = SimpleNamespace(client=SimpleNamespace(width=32))
    clusters = SimpleNamespace(hub=hub, store=lambda api: SimpleNamespace(objects=remnants))
    restorer = Restorer(clusters, RestorePlan([item], []), patience=0)
    await restorer.run()
    [(_, note)] = restorer.notes
    assert note.endswith("unwind remnants forget leak")
