"""The Secrets that a kept claim's data may need, across two runs of the same command."""

from tests.support import manifests as m
from tests.support.cluster import wait_gone
from tests.support.volumes import mounting


def test_a_kept_claim_keeps_its_passwords_until_its_data_goes(hub, ns, order, unwind, slow_finalizer):
    claim, applied = order.create(hub, m.pvc("data", ns)), order.create(hub, m.secret("applied", ns))
    owner = order.create(hub, m.configmap("database", ns, finalizers=[slow_finalizer(hub, ns)]))
    generated = order.create(hub, m.secret("generated", ns, {"password": "x"}, owner=owner, controller=True))
    reads = {"containers": [{"name": "db", "image": "none", "envFrom": [{"secretRef": {"name": "applied"}}]}]}
    server = order.create(hub, m.deployment("db", ns, pod_spec=reads | mounting(claim), owner=owner, controller=True))

    for _ in range(2):
        unwind("delete", f"namespace/{ns}", "--retain", "pvc", "--yes", expect=4)
    wait_gone(hub, owner, server)
    order.assert_untouched(claim, applied, generated)
    assert [each["metadata"]["name"] for each in hub.api.list("v1", "Secret", ns)] == ["applied", "generated"]

    unwind("delete", "-n", ns, "pvc/data", "secret/applied", "secret/generated", "--delete-data", "--yes")
    wait_gone(hub, claim, applied, generated)
