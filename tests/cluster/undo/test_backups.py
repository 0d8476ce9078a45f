"""What the CLI saves, when, and what it does where it cannot."""

import base64
import gzip
import json
import re

import pyrage
import yaml
from pyrage.x25519 import Identity

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import install_crds, wait_gone
from tests.support.daemon import teardown, wait_phase
from tests.support.snapshots import Snapshot

HOLD = "example.com/hold"


def saved(state):
    """The last saved manifest of each name."""
    key = Identity.from_str((state.parents[2] / "config/unwind/backup.key").read_text().split()[-1])
    files = [json.loads(pyrage.decrypt(path.read_bytes(), [key])) for path in sorted(state.glob("*/manifests/*/*"))]
    return {obj["metadata"]["name"]: obj for file in files for obj in (*file["items"], *file.get("heldBack", ()))}


def release(plane, obj):
    plane.api.patch(obj, {"metadata": {"finalizers": None}})


def test_a_killed_run_has_saved_all_that_went_and_the_next_adds_to_it(hub, ns, unwind, state):
    api, label = hub.api, {"doomed": "yes"}
    objects = api.create_all(m.configmap(f"o{n}", ns, labels=label, data={"n": str(n)}) for n in range(600))
    root = api.create(m.configmap("root", ns, labels=label, data={"edited": "no"}))
    slow = api.create(m.configmap("slow", ns, labels=label, depends_on="cm/root", finalizers=[HOLD]))
    command = ("delete", "-n", ns, "cm", "-l", "doomed", "--yes")

    for _ in range(2):
        with_watch = api.watch("v1", "ConfigMap", ns, since=str(api.revision()))
        running = unwind.start(*command)
        next(event for event in with_watch if event[0] == "DELETED")
        running.kill()
        with_watch.close()
        left = {obj["metadata"]["name"] for obj in api.list("v1", "ConfigMap", ns)}
        assert {obj["metadata"]["name"] for obj in objects} - left <= saved(state).keys()

    running = unwind.start(*command)
    wait_for(lambda: len(api.list("v1", "ConfigMap", ns, "doomed")) == 2, "all but two to go")
    api.patch(root, {"data": {"edited": "yes"}})
    late = api.create(m.configmap("late", ns, owner=root, controller=True, data={"joined": "late"}))
    release(hub, slow)
    assert running.wait() == 0
    assert (saved(state)["root"]["data"], saved(state)["late"]["data"]) == ({"edited": "yes"}, {"joined": "late"})
    assert {path.stat().st_mode & 0o777 for path in state.rglob("*")} == {0o700, 0o600}

    (summary,) = unwind("history", "-o", "json", kubeconfig="/nonexistent").json()
    assert (summary["result"], summary["requester"], summary["counts"]) == ("done", "unwind", {"deleted": 603})
    assert re.search(rf"\d\d:\d\d +deleted +{ns}/configmap/late", unwind("history", summary["run"]).stdout)

    watch = api.watch("v1", "ConfigMap", ns, since=str(api.revision()))
    restoring = unwind.start("restore", summary["run"], "--yes")
    next(iter(watch))
    restoring.kill()
    watch.close()
    api.apply(m.configmap("o599", ns, labels=label, data={"n": "someone else's"}))
    unwind("restore", summary["run"], "--yes")
    assert len(api.list("v1", "ConfigMap", ns, "doomed")) == 602
    assert api.get(objects[599])["data"] == {"n": "someone else's"}
    assert api.get(late)["metadata"]["ownerReferences"][0]["uid"] == api.get(root)["metadata"]["uid"]


def plant(hub, ns, kubectl, group, value):
    """The value in each place where people put one."""
    secret = m.manifest("v1", "Secret", "applied", ns, stringData={"key": value})
    env = {"containers": [{"name": "main", "image": "none", "env": [{"name": "DB_PASSWORD", "value": value}]}]}
    objects = [
        secret,
        m.secret(
            "sh.helm.release.v1.web.v1", ns, {"release": base64.b64encode(gzip.compress(value.encode())).decode()}
        ),
        m.deployment("env", ns, pod_spec=env),
        m.configmap("url", ns, data={"dsn": f"postgres://app:{value}@db/app"}),
        m.manifest(f"{group}/v1", "Widget", "inline", ns, spec={"auth": {"adminPassword": value}}),
        m.manifest(f"{group}/v1", "Widget", "wrapped", ns, spec={"manifest": secret}),
        m.manifest(f"{group}/v1", "Widget", "once", ns, spec={"password": value}),
    ]
    kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(objects))
    hub.api.patch(objects[-1], {"spec": {"password": None}})
    wait_for(lambda: hub.api.list("v1", "Pod", ns), "the Pod")
    return [
        f"{ns}/{obj['kind']}{'.' + group if obj['kind'] == 'Widget' else ''}/{obj['metadata']['name']}"
        for obj in objects
    ]


def assert_absent(value, data):
    """Looks through base64 and gzip too, at any depth."""
    assert value.encode() not in data
    if data.startswith(b"\x1f\x8b"):
        assert_absent(value, gzip.decompress(data))
    for text in re.findall(rb"[A-Za-z0-9+/]{16,}=*", data):
        if len(text) % 4 == 0 and not text.endswith(b"==="):
            assert_absent(value, base64.b64decode(text))


def test_no_secret_value_is_readable_and_the_key_brings_all_back(hub, ns, unwind, kubectl, daemon, state, key_file):
    group, value = f"{m.unique()}.example.com", m.unique("planted")
    install_crds(hub, m.crd(group, "Widget"))
    targets = plant(hub, ns, kubectl, group, value)
    deleted = unwind("delete", *targets, "--yes")
    assert len(saved(state)) == 9
    assert [path.name for path in state.glob("**/*.json")] == ["receipt.json"]
    key = key_file.read_text()
    key_file.unlink()
    public = key.partition("public key: ")[2].split()[0]
    assert f"needs the key whose public half is {public}" in unwind("restore", state, "--yes", expect=3).prose
    restored = unwind("restore", state, "--yes", env={"UNWIND_BACKUP_KEY": key})
    assert value in str(hub.api.get(m.deployment("env", ns)))

    unwind("delete", *targets, "--yes", "--backup", state / "readable")
    key_file.unlink()
    partly = unwind("restore", state / "readable", "--yes", expect=4)
    assert f"{ns}/secret/applied: it was saved without its values" in partly.stdout
    assert "there is no key here" in partly.prose
    assert hub.api.list("v1", "Secret", ns) == []
    assert [obj["metadata"]["name"] for obj in hub.api.list(f"{group}/v1", "Widget", ns)] == ["once"]

    running = daemon()
    request = hub.api.create(teardown(*plant(hub, ns, kubectl, group, value), backup="Manifests"))
    wait_phase(hub, request, "Completed")
    stored = [*hub.api.list("v1", "Secret", running.namespace), *hub.api.list("v1", "ConfigMap", running.namespace)]
    assert any(obj["metadata"]["name"].startswith("manifests-") for obj in stored)
    texts = [deleted.output, restored.output, running.process.output, json.dumps([stored, hub.api.get(request)])]
    for data in (*map(str.encode, texts), *(path.read_bytes() for path in state.rglob("*") if path.is_file())):
        assert_absent(value, data)


def test_a_place_that_cannot_be_written_and_a_backup_that_is_damaged(hub, ns, unwind, kubectl, writes, tmp_path):
    objects = hub.api.create_all([m.configmap("a", ns, data={"k": "v"}), m.configmap("b", ns)])
    before = Snapshot([(hub, objects[0])])
    (file := tmp_path / "a-file").write_text("")

    assert "Nothing was changed" in unwind("delete", f"{ns}/cm/a", "--yes", "--backup", file / "x", expect=3).output
    assert writes() == []
    carried_on = unwind("delete", f"{ns}/cm/b", "--yes", env={"XDG_STATE_HOME": str(file)})
    assert "going on without a backup" in carried_on.stderr
    assert "To undo" not in carried_on.output

    unwind("delete", f"{ns}/cm/a", "--yes", "--backup", folder := tmp_path / "my backups")
    wait_gone(hub, *objects)
    (manifests,) = folder.glob("*/manifests/hub/*.json")
    whole = manifests.read_bytes()
    manifests.write_bytes(whole[:-40])
    writes.reset()
    assert f"{manifests} is damaged" in unwind("restore", folder, "--yes", expect=3).output
    assert writes() == []

    manifests.write_bytes(whole)
    kubectl("apply", "-f", manifests.parent)
    assert hub.api.get(objects[0])["data"] == {"k": "v"}
    hub.api.delete(objects[0])
    unwind("restore", manifests.parents[2].name, "--yes")
    before.assert_as_it_was()


def test_a_caller_who_may_list_but_not_get_is_covered(hub, ns, unwind, kubeconfig, state):
    role = m.role("deleter", ns, verbs=["list", "watch", "delete"])
    hub.api.create_all([role, m.binding(role, "alice"), m.configmap("a", ns, data={"k": "v"})])
    unwind("delete", f"{ns}/cm/a", "--yes", kubeconfig=kubeconfig(user="alice"))
    assert saved(state)["a"]["data"] == {"k": "v"}
    refused = unwind("restore", state, "--yes", kubeconfig=kubeconfig(user="alice"), expect=4)
    assert "cannot create" in refused.stdout


def test_what_joins_a_namespace_is_saved_before_the_namespace_goes(hub, ns, unwind, state):
    api = hub.api
    slow = api.create(m.configmap("slow", ns, finalizers=[HOLD]))
    inert = api.create(m.configmap("inert", ns, data={"edited": "no"}))
    running = unwind.start("delete", f"namespace/{ns}", "--yes")
    wait_for(lambda: "deletionTimestamp" in api.get(slow)["metadata"], "the first DELETE")
    api.patch(inert, {"data": {"edited": "yes"}})
    api.create(m.configmap("late", ns))
    release(hub, slow)

    wait_for(lambda: "deletionTimestamp" in api.get(m.namespace(ns))["metadata"], "the Namespace to start")
    running.kill()
    assert "late" in saved(state)
    assert saved(state)["inert"]["data"] == {"edited": "yes"}
