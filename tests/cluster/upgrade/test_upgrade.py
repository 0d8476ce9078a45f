"""What 0.1.0 stored opens whole, and its runs finish."""

import base64
import dataclasses
import gzip
import re
import socket
import uuid
from collections import defaultdict
from pathlib import Path

import yaml

from tests.cluster.upgrade.capture import digest
from tests.support import manifests as m
from tests.support.daemon import register, wait_phase

STORED = yaml.safe_load((Path(__file__).parent / "stored-0.1.0.yaml").read_text())


class Restored:
    """The stored objects on a live hub, by name. An object that had already gone gets a UID that nothing has."""

    def __init__(self, hub, ns, daemon_ns):
        self.objects = {}
        self._hub = hub
        self._values = defaultdict(lambda: str(uuid.uuid4()), {"ns": ns, "daemon-ns": daemon_ns})
        for obj in STORED["objects"]:
            self._restore(obj)

    def digest(self, target):
        return digest(self._fill(STORED["digests"][target]))

    def _fill(self, value):
        if isinstance(value, dict):
            return {key: self._fill(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._fill(each) for each in value]
        return re.sub(r"\$\{(.+?)\}", self._value, value) if isinstance(value, str) else value

    def _value(self, match):
        return (
            self.digest(match[1].removeprefix("digest-")) if match[1].startswith("digest-") else self._values[match[1]]
        )

    def _restore(self, stored):
        api, metadata = self._hub.api, dict(stored["metadata"])
        # A stamp holds its own object's UID, so it can be written only once that exists.
        annotations, terminating = metadata.pop("annotations", None), metadata.pop("deletionTimestamp", None)
        metadata.pop("deletionGracePeriodSeconds", None)
        obj = self._fill({**stored, "metadata": metadata})
        status = obj.pop("status", None)
        if text := obj.pop("stored", None):
            obj["binaryData"] = {"v1.json.gz": base64.b64encode(gzip.compress(text.encode())).decode()}
        name = f"teardown-{metadata['name']}" if obj["kind"] == "Teardown" else metadata["name"]
        obj = self.objects[name] = api.apply(obj)
        self._values[name] = obj["metadata"]["uid"]
        if annotations:
            api.patch(obj, {"metadata": {"annotations": self._fill(annotations)}})
        if status:
            api.patch(obj, {"status": status}, "status")
        if terminating:
            api.delete(obj)


def test_what_0_1_0_stored_opens_and_finishes(hub, edge, ns, daemon_ns, daemon, order, unwind):
    restored = Restored(hub, ns, daemon_ns)
    old = restored.objects
    order.track(hub, old["first"])

    def approve(name, digest):
        hub.api.patch(old[name], {"spec": {"approvedDigest": digest}})

    # While no daemon runs: a pinned target is replaced, and a user approves the digest that 0.1.0 showed.
    hub.api.delete(old["again"])
    recreated = order.create(hub, m.configmap("again", ns))
    approve("teardown-awaiting-wide", restored.digest("wide"))
    approve("teardown-awaiting", restored.digest("plain"))

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        nowhere = f"https://127.0.0.1:{reserved.getsockname()[1]}"
        register(hub, daemon_ns, dataclasses.replace(edge.context("unwind"), server=nowhere))
        local = {"namespace": daemon_ns, "listen": "127.0.0.1:0", "guard": "Off", "webhookListen": ""}
        daemon(**STORED["settings"] | local)

        # The old digest did not cover the dependent that this Teardown brings in.
        status = wait_phase(hub, old["teardown-awaiting-wide"], "AwaitingApproval")
        assert status["digest"] != restored.digest("wide")
        order.assert_untouched(old["wide"], old["wide-user"])
        approve("teardown-awaiting-wide", status["digest"])
        for name in ("first", "begun-user"):
            hub.api.patch(old[name], {"metadata": {"finalizers": None}})
        # These finish only because the lost cluster is remembered: one never read would hold everything.
        for name in ("mid-run", "approved", "awaiting", "awaiting-wide"):
            wait_phase(hub, old[f"teardown-{name}"], "Completed")
        order.assert_order(old["first"], [old["second"], old["db"]])
        order.assert_order(old["wide-user"], old["wide"])
        order.assert_order(old["begun-user"], old["begun"])
        order.wait_gone(old["plain"])
        order.assert_untouched(recreated, old["needed"])

    register(hub, daemon_ns, edge.context("unwind"))
    wait_phase(hub, old["teardown-waiting"], "Completed")
    order.wait_gone(old["needed"])

    assert f"{ns}/configmap/kept" in unwind("remnants", "list").output
    assert "configmap/kept" in unwind("delete", f"{ns}/cm/finished", "--yes").output
    order.assert_untouched(old["kept"])
