"""A receipt says what its run did. The API server's audit log is the judge."""

import contextlib
import random
from datetime import datetime

from orchestrator.sandbox.errors import ApiError
from tests.cluster.daemon.api.reader import Reader
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import teardown, wait_phase

HOLD = "example.com/hold"
DATA = {"unwind.dev/data": "true"}
RELEASE = {"metadata": {"finalizers": None}}


def name_of(obj):
    return obj["metadata"]["name"]


def ref_of(obj):
    return f"{obj['kind']}/{name_of(obj)}"


def outcomes(receipt):
    return {each["ref"].rpartition("/")[2]: each for each in receipt["objects"]}


def fates(receipt):
    return {name: each["fate"] for name, each in outcomes(receipt).items()}


def is_data(obj):
    return obj["kind"] == "PersistentVolumeClaim" or bool(obj["metadata"].get("annotations"))


def names_a_version(delete):
    return "resourceVersion" in (delete.body or {}).get("preconditions", {})


def wait_terminating(hub, obj):
    wait_for(lambda: "deletionTimestamp" in hub.api.get(obj)["metadata"], f"the DELETE of {name_of(obj)}")


class Scene:
    """Targets that all wait for one slow object. The admin deletes some of them too.

    They are claims and ConfigMaps. Some of those hold data, some have a finalizer, and some targets have a part.
    """

    def __init__(self, hub, ns, seed):
        self._hub = hub
        self._ns = ns
        self._rng = rng = random.Random(seed)
        self._mark = hub.audit.mark()

        def configmap(number, **options):
            return m.configmap(f"s{seed}-{number}", ns, annotations=DATA if rng.random() < 0.5 else {}, **options)

        claims = hub.api.create_all(m.pvc(f"s{seed}-{n}", ns) for n in range(4))
        self._finalized = hub.api.create_all(configmap(n, finalizers=[HOLD]) for n in range(4, 10))
        self._targets = [*claims, *self._finalized, *hub.api.create_all(map(configmap, range(10, 24)))]
        owners = rng.sample(self._targets, 6)
        hub.api.create_all(m.configmap(f"{name_of(owner)}-part", ns, owner=owner) for owner in owners)
        self._parts = {f"{name_of(owner)}-part": name_of(owner) for owner in owners}
        needs = ", ".join(map(ref_of, self._targets))
        self._slow = hub.api.create(m.configmap(f"s{seed}-slow", ns, depends_on=needs, finalizers=[HOLD]))
        self.refs = [f"{ns}/{ref_of(each)}" for each in (*self._targets, self._slow)]

    def interfere(self, how_many):
        for obj in self._rng.sample(self._targets, how_many):
            with contextlib.suppress(ApiError):
                self._hub.api.delete(obj)

    def let_the_run_go_on(self):
        wait_terminating(self._hub, self._slow)
        self.interfere(4)
        self._hub.api.patch(self._slow, RELEASE)
        self.interfere(12)
        for obj in self._finalized:
            wait_terminating(self._hub, obj)
            self._hub.api.patch(obj, RELEASE)

    def check(self, receipt):
        deletes = [each for each in self._hub.audit.writes(self._mark) if each.verb == "delete" and each.status < 300]
        first = {each.name: each for each in reversed(deletes) if each.namespace == self._ns}
        # Two DELETEs of a finalized object both succeed, and the log has them in the order of arrival. The run's names
        # the version that it saw, so it succeeds only if it takes effect first.
        first |= {each.name: each for each in deletes if each.user != "admin" and names_a_version(each)}
        listed = outcomes(receipt)
        with_data = {name_of(each) for each in self._targets if is_data(each)}
        for name in (*map(name_of, self._targets), name_of(self._slow), *self._parts):
            delete = first.get(name) or first[self._parts[name]]
            outcome = listed.get(name, {"fate": "gone"})
            by_the_run = delete.user != "admin"
            assert outcome["fate"] == ("deleted" if by_the_run else "gone"), (delete, outcome)
            assert ("destroys" in outcome) == (by_the_run and name in with_data), outcome
            if "time" in outcome:
                seen = datetime.fromisoformat(outcome["time"])
                assert max(delete.received, datetime.fromisoformat(receipt["startedAt"])) <= seen, outcome
            assert "time" in outcome or not by_the_run, outcome
        assert receipt["destroyed"] == sum("destroys" in each for each in listed.values())
        assert receipt["counts"]["gone"] >= 1


def test_each_receipt_agrees_with_the_audit_log(hub, ns, daemon, unwind):
    reader = Reader(daemon().url, hub.tokens["admin"])
    for seed in range(3):
        scene = Scene(hub, ns, seed)
        request = hub.api.create(teardown(*scene.refs, approval="Manual", deleteData=True))
        wait_phase(hub, request, "AwaitingApproval")
        scene.interfere(2)

        def approve(request=request):
            status = hub.api.get(request)["status"]
            hub.api.patch(request, {"spec": {"approvedDigest": status["digest"]}})
            return "startedAt" in status

        wait_for(approve, "the run to begin")
        scene.let_the_run_go_on()
        wait_phase(hub, request, "Completed")
        scene.check(reader.get(f"teardowns/{name_of(request)}/receipt"))

    scene = Scene(hub, ns, 3)
    process = unwind.start("delete", *scene.refs, "--delete-data", "--yes")
    scene.let_the_run_go_on()
    assert process.wait() == 0, process.output
    scene.check(unwind("history", "last", "-o", "json").json())


def test_abandoned_terminating_and_trashed_objects_and_a_reused_name(hub, ns, daemon, unwind, storage):
    running = daemon()
    claim = storage(hub).claim("data", ns, b"rows")
    abandoned, slow = (hub.api.create(m.configmap(name, ns, finalizers=[HOLD])) for name in ("abandoned", "slow"))
    hub.api.create(m.configmap("behind", ns))
    hub.api.patch(slow, {"metadata": {"annotations": {"unwind.dev/depends-on": "cm/behind"}}})
    refs = [f"{ns}/{each}" for each in ("cm/abandoned", "cm/slow", "cm/behind", "pvc/data")]
    first = hub.api.create(teardown(*refs, name=ns, trash="7d"))
    for obj in (abandoned, slow):
        wait_terminating(hub, obj)
    unwind("abandon", f"{ns}/cm/abandoned", "--force", "--yes")
    wait_for(lambda: hub.api.get(first)["status"]["gone"] == 2, "the claim and the abandoned object to go")
    hub.api.delete(first)
    running.wait_for_log("cancelled")
    wait_for(lambda: not hub.api.find(first), "the Teardown to go")

    hub.api.create(m.configmap("other", ns))
    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/other", name=ns)), "Completed")
    history = ("history", "-n", running.namespace)
    assert fates(unwind(*history, f"teardown/{ns}", "-o", "json").json()) == {"other": "deleted"}
    (run,) = unwind(*history, "--teardowns", "--search", "CONFIGMAP/behind", "-o", "json").json()
    receipt = unwind(*history, run["run"], "-o", "json").json()
    assert fates(receipt) == {"abandoned": "abandoned", "slow": "terminating", "behind": "pending", "data": "trashed"}
    assert [name for name, each in outcomes(receipt).items() if each.get("untouched")] == ["behind"]
    assert receipt["summary"] == "Cancelled: 1 in the trash, 1 abandoned, 1 still terminating, 1 not deleted"

    hub.api.patch(slow, RELEASE)
    unwind(*receipt["restore"].split()[1:], "--yes")
    assert hub.api.get(m.pvc("data", ns))["spec"]["volumeName"] == outcomes(receipt)["data"]["trashed"].split("/")[1]
    assert hub.api.get(m.pvc("data", ns))["metadata"]["uid"] != claim["metadata"]["uid"]
