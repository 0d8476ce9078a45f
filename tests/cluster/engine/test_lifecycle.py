"""One run's life, from its plan to its receipt. Each test runs against the CLI and against a Teardown."""

import time

import pytest
import yaml

from tests.cluster.daemon.api.reader import Reader
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import condition, register, teardown, wait_phase

HOLD = "example.com/hold"
DATA = {"unwind.dev/data": "true"}
RETAIN = {"unwind.dev/policy": "Retain"}
SETTLE_SECONDS = 3


class CliDoor:
    """Runs `unwind delete`. A restart is the same command again."""

    EXITS = {0: "done", 1: "stopped", 3: "refused", 4: "qualified"}  # noqa: RUF012

    def __init__(self, unwind, pack):
        self._unwind = unwind
        self._flags = ["--yes", "--packs", pack]

    def begin(self, *refs, delete_data=False):
        self._start(*refs, *(["--delete-data"] if delete_data else []))

    def drain(self, edge):
        self._start("--drain", "edge", "--cluster", "edge")

    def _start(self, *arguments):
        self._command = ["delete", *arguments, *self._flags]
        self.restart()

    def kill(self):
        self._process.kill()

    def restart(self):
        self._process = self._unwind.start(*self._command)

    def said(self):
        return " ".join(self._process.output.split())

    def wait_for_end(self, expected):
        assert self.EXITS[self._process.wait()] == expected, self._process.output

    def receipt(self):
        run = self._process.output.partition("To undo: unwind restore ")[2].split()[0]
        return self._unwind("history", run, "-o", "json").json()


class TeardownDoor:
    """Creates a Teardown. A restart is a new daemon."""

    def __init__(self, hub, daemon, pack):
        self._hub = hub
        self._start_daemon = lambda: daemon(packs=[str(pack)], leaseSeconds=2)
        self.restart()

    def begin(self, *refs, delete_data=False):
        self._teardown = self._hub.api.create(teardown(*refs, deleteData=delete_data))

    def drain(self, edge):
        register(self._hub, self._daemon.namespace, edge.context("unwind"))
        self.begin({"cluster": "edge", "drain": True})

    def kill(self):
        self._daemon.process.kill()

    def restart(self):
        self._daemon = self._start_daemon()

    def said(self):
        return self._hub.api.get(self._teardown).get("status", {}).get("message", "")

    def wait_for_end(self, expected):
        wait_phase(self._hub, self._teardown, "Blocked" if expected in ("refused", "stopped") else "Completed")
        reason = condition(self._hub, self._teardown, "Complete")["reason"]
        assert (reason == "Completed") == (expected == "done"), self.said()

    def receipt(self):
        reader = Reader(self._daemon.url, self._hub.tokens["admin"])
        return reader.get(f"teardowns/{self._teardown['metadata']['name']}/receipt")


@pytest.fixture
def pack(tmp_path):
    entry = {"kinds": ["Ingress"], "settle": {"controller": "quick-dns", "time": f"{SETTLE_SECONDS}s"}}
    path = tmp_path / "pack.yaml"
    path.write_text(yaml.safe_dump({"name": "quick", "types": [entry]}))
    return path


@pytest.fixture(params=["cli", "teardown"])
def door(request, hub, unwind, pack):
    """`wait_for_end` takes done, qualified (done, with a "but"), refused or stopped."""
    if request.param == "cli":
        return CliDoor(unwind, pack)
    return TeardownDoor(hub, request.getfixturevalue("daemon"), pack)


def release(plane, obj):
    plane.api.patch(obj, {"metadata": {"finalizers": None}})


def fates(receipt):
    return {each["ref"].rpartition("/")[2]: each["fate"] for each in receipt["objects"]}


def test_a_run_is_refused_before_its_first_write_or_ends_with_a_true_receipt(hub, ns, order, writes, door):
    db = order.create(hub, m.configmap("db", ns, annotations=DATA))
    app = order.create(hub, m.configmap("app", ns, depends_on="cm/db"))
    refs = (f"{ns}/cm/app", f"{ns}/cm/db")
    door.begin(*refs)
    door.wait_for_end("refused")
    assert "holds data" in door.said()
    assert writes.deletes() == []

    door.begin(*refs, delete_data=True)
    door.wait_for_end("done")
    order.assert_order(app, db)
    receipt = door.receipt()
    assert (receipt["result"], fates(receipt)) == ("done", {"app": "deleted", "db": "deleted"})

    kept = order.create(hub, m.configmap("kept", ns, annotations=RETAIN))
    hub.api.create(m.configmap("other", ns))
    door.begin(f"{ns}/cm/kept", f"{ns}/cm/other")
    door.wait_for_end("qualified")
    order.assert_untouched(kept)
    receipt = door.receipt()
    assert (receipt["result"], fates(receipt)) == ("kept", {"kept": "kept", "other": "deleted"})


def test_a_run_that_departs_from_its_plan_says_so(hub, ns, order, door):
    owner = order.create(hub, m.configmap("owner", ns))

    def part(name, **options):
        annotations = {"unwind.dev/owned-by": "cm/owner", **options.pop("annotations", {})}
        return order.create(hub, m.configmap(name, ns, annotations=annotations, **options))

    leaver = part("leaver")
    precious = part("precious", annotations=RETAIN)
    slow = part("slow", annotations={"unwind.dev/depends-on": "cm/leaver"}, finalizers=[HOLD])
    door.begin(f"{ns}/cm/owner")
    order.wait_started(slow)
    hub.api.patch(leaver, {"metadata": {"annotations": {"unwind.dev/owned-by": None}}})
    hub.api.delete(precious)
    release(hub, slow)

    door.wait_for_end("qualified")
    order.wait_gone(owner)
    order.assert_untouched(leaver)
    assert f"{ns}/configmap/leaver was to be deleted, and stays" in door.said()
    assert f"{ns}/configmap/precious was to be kept, and someone else has deleted it" in door.said()
    assert "1 kept" not in door.said().partition("not as planned")[2]
    assert fates(door.receipt()) == {"owner": "deleted", "slow": "deleted", "leaver": "kept", "precious": "gone"}


def test_a_teardown_knows_its_accepted_plan_after_a_restart(hub, ns, order, daemon, pack):
    hub.api.create(m.configmap("owner", ns))
    owned = {"unwind.dev/owned-by": "cm/owner"}
    leaver = order.create(hub, m.configmap("leaver", ns, annotations=owned))
    slow = order.create(hub, m.configmap("slow", ns, annotations=owned, depends_on="cm/leaver", finalizers=[HOLD]))
    door = TeardownDoor(hub, daemon, pack)
    door.begin(f"{ns}/cm/owner")
    order.wait_started(slow)
    door.kill()
    hub.api.patch(leaver, {"metadata": {"annotations": None}})
    release(hub, slow)

    door.restart()
    door.wait_for_end("qualified")
    assert f"{ns}/configmap/leaver was to be deleted, and stays" in door.said()


def test_a_drain_waits_for_a_controller_again_after_a_kill(hub, edge, edge_ns, order, door):
    container = {"name": "quick-dns", "image": "example.invalid/none"}
    controller = order.create(edge, m.deployment("quick-dns", edge_ns, pod_spec={"containers": [container]}))
    backend = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    source = order.create(edge, m.manifest("networking.k8s.io/v1", "Ingress", "web", edge_ns, spec=backend))
    door.drain(edge)
    order.wait_gone(source)
    wait_for(lambda: "controllers that use no finalizer" in door.said(), "the wait to begin")
    door.kill()

    door.restart()
    restarted = time.monotonic()
    wait_for(lambda: "controllers that use no finalizer" in door.said(), "the wait to begin again", timeout=20)
    door.wait_for_end("done")
    assert time.monotonic() - restarted > SETTLE_SECONDS - 0.5
    assert "safe to destroy" in door.said()
    order.assert_untouched(controller)


def test_a_dependent_stays_in_the_plan_after_the_run_has_switched_it(hub, ns, storage, unwind, tmp_path):
    """A volume that is set to Retain no longer needs its driver to erase it."""
    driver = storage(hub)
    claim = driver.claim("data", ns, b"rows")
    volume = driver.volume(claim)
    file = tmp_path / "driver.yaml"
    file.write_text(yaml.safe_dump_all(driver.manifests))
    flags = ("-f", file, "--with-dependents", "--orphan", "pvc")
    steps = unwind("plan", *flags, "-o", "json").json()["steps"]
    assert {step["ref"]: step["action"] for step in steps}[f"{ns}/persistentvolumeclaim/data"] == "orphan"

    assert "Done:" in unwind("delete", *flags, "--yes").stdout
    assert hub.api.find(claim) is None
    assert driver.read(volume) == b"rows"
