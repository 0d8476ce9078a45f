"""A new kind of pre-delete write, or a new reason to wait, needs no change to the executor."""

import sys

from tests.cluster.engine import extension
from tests.support import manifests as m
from tests.support.commands import Runner


def test_a_new_write_is_made_and_a_new_gate_holds_the_delete(hub, ns, order, writes, kubeconfig):
    target = order.create(hub, m.configmap("target", ns, labels={"embargo": "yes"}, data={"last": "words"}))
    with Runner([sys.executable, extension.__file__], kubeconfig) as unwind:
        run = unwind.start("delete", "-n", ns, "cm/target", "--yes", "--full")
        run.wait_for_output("it is under embargo")
        note = hub.api.get(m.configmap("target-farewell", ns))
        assert note["data"] == {"last": "words"}
        assert hub.api.get(target)["metadata"]["annotations"]["example.com/farewell"] == note["metadata"]["uid"]
        assert writes.deletes() == []

        hub.api.patch(target, {"metadata": {"labels": None}})
        assert run.wait() == 0
    order.wait_gone(target)
