"""The daemon keeps an old backup for as long as a volume of its run may be in the trash."""

from types import SimpleNamespace

import pytest

from orchestrator.core.model.coverage import Contact
from orchestrator.daemon.controllers.backups import _prune
from orchestrator.engine.backup.format import RECEIPT, VERSION, Fate, Outcome, Receipt, encode, now
from orchestrator.engine.backup.secret_store import WritableSecretStore
from tests.unit.packs.test_trash import marked


class OldSecrets:
    """Stands in for a client that holds one run's Secrets."""

    def __init__(self):
        self.secrets = {}

    async def create(self, api, namespace, body):
        name = body["metadata"]["name"]
        body["metadata"] |= {"namespace": namespace, "uid": name, "creationTimestamp": "2000-01-01T00:00:00Z"}
        self.secrets[name] = body
        return body

    async def list(self, *_, **__):
        yield SimpleNamespace(items=[*self.secrets.values()])

    async def delete(self, api, namespace, name, **_):
        del self.secrets[name]


@pytest.mark.parametrize(("contact", "is_kept"), [(Contact.UNREAD, True), (Contact.READY, False)])
async def test_a_volume_that_is_out_of_sight_does_not_count_as_purged(contact, is_kept):
    world, disk = marked()
    claim = Outcome("shop/persistentvolumeclaim/data", "uid", Fate.TRASHED, trashed=world.ref(disk))
    world.remove(disk)
    world.see(contact)
    client = OldSecrets()
    store = WritableSecretStore(client, "system", {"metadata": {"name": "old", "uid": "1"}}, {}, 2**20, client, None)
    await store.write(RECEIPT, encode(Receipt(VERSION, store.location, [], now(), objects=[claim])))
    replica = SimpleNamespace(
        client=client,
        clusters=SimpleNamespace(graph=world.graph, hub=SimpleNamespace(client=client)),
        teardowns=SimpleNamespace(objects={}),
        settings=SimpleNamespace(namespace="system", backup_days=7, backup_bytes=2**20),
    )

    await _prune(replica, [*client.secrets.values()])
    assert bool(client.secrets) == is_kept
