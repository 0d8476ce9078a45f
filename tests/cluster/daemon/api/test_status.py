"""The status API of a leader and of a standby, through one Teardown across two clusters."""

import base64
import socket
import ssl

import pytest

from tests.cluster.daemon.api.reader import Reader, grant_token
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import register, teardown, wait_phase
from tests.support.sandbox.certificates import Authority

SECRET = "hunter2-do-not-tell"
SLOW = "example.com/slow"


def states(reader, name):
    return {node["name"]: node["state"] for node in reader.get("graph", teardown=name)["nodes"]}


def until(events, name, /, **fields):
    return next(data for event, data in events if event == name and fields.items() <= data.items())


def test_both_replicas_tell_the_story_of_a_teardown(hub, edge, ns, edge_ns, daemon, writes, tmp_path):
    token, _ = grant_token(hub, ns)
    applied = {"kubectl.kubernetes.io/last-applied-configuration": f'{{"stringData": {{"password": "{SECRET}"}}}}'}
    hub.api.create(m.secret("creds", ns, {"password": SECRET}, annotations=applied))
    hub.api.create(m.secret("kept", ns, {"password": SECRET}, annotations=applied | {"unwind.dev/policy": "Retain"}))
    slow = hub.api.create(m.configmap("db", ns, depends_on="secret/creds", finalizers=[SLOW]))
    edge.api.create(m.configmap("web", ns, depends_on="hub:cm/db"))

    authority = Authority()
    certificate, key = authority.server().write(tmp_path, "tls")
    # With a short Lease, the replicas could swap roles on a busy machine.
    first = daemon(logLevel="debug", leaseSeconds=30)
    second = daemon(until="synced", tls={"certFile": str(certificate), "keyFile": str(key)})
    register(hub, first.namespace, edge.context("unwind"))
    leader = Reader(first.url, token)
    standby = Reader(second.url.replace("http:", "https:"), token, trusting(authority))
    both = (leader, standby)

    # A stream ends by itself when its user loses the right to it. That takes a while, so it is read last.
    doomed_token, binding = grant_token(hub, ns)
    doomed = Reader(first.url, doomed_token).events()
    hub.api.delete(binding)

    for reader in both:
        wait_for(lambda r=reader: [c["state"] for c in r.get("clusters")["items"]] == ["Ready"] * 2, "both clusters")
    request = hub.api.create(teardown(f"{ns}/secret/creds", f"{ns}/cm/db", f"{ns}/secret/kept"))
    name = request["metadata"]["name"]
    wait_phase(hub, request, "Blocked")

    for path in leader.document["paths"]:
        path = path.removeprefix("/api/v1/").format(name=name)
        leader.get(path, 401, token="")
        leader.get(path, 401, token="not-a-token")
        assert "alice may not list" in leader.get(path, 403, token=hub.tokens["alice"])["message"]
    leader.get("teardowns", 401, token="", access_token=token)
    assert leader.open("/api/v1/teardowns", method="DELETE").status == 405

    for reader in both:
        reader.visited.clear()
        wait_for(lambda r=reader: r.get("teardowns", phase="Blocked")["total"], "the phase")
        assert reader.get(f"teardowns/{name}")["status"]["blockers"][0]["reason"] == "OutsideDependent"
        assert states(reader, name) == {"creds": "Waiting", "db": "Waiting", "kept": "Kept", "web": "Blocked"}
        assert reader.get("why", ref=f"edge:{ns}/cm/web", teardown=name)["causes"][0]["reason"] == "OutsideDependent"
        review = reader.get(f"teardowns/{name}/review")
        assert (review["command"], review["totals"]["deleted"], review["totals"]["kept"]) == (None, 2, 1)
        (db,) = reader.get("objects", search=f"{ns}/configmap/DB")["items"]
        assert [each["incoming"] for each in reader.get("object", id=db["id"])["edges"]["items"]] == [False, True]
        assert reader.get("replica") == {"leading": reader is leader, "hubError": ""}
        pages = reader.pages(f"teardowns/{name}/plan", limit=2)
        assert [step["ref"].rpartition("/")[2] for page in pages for step in page["steps"]] == ["db", "creds", "kept"]
        assert pages[0]["digest"] == hub.api.get(request)["status"]["digest"]
        assert reader.metric("unwind_blocked_objects", cluster="edge", reason="OutsideDependent") == 1
    assert [reader.metric("unwind_leader") for reader in both] == [1, 0]
    assert [page["items"][0]["name"] for page in leader.pages("clusters", limit=1)] == ["edge", "hub"]
    pages = leader.pages("graph", namespace=ns, limit=1)
    assert [page["nodes"][0]["name"] for page in pages] == ["web", "db", "creds"]
    assert [(e["relation"], e["reason"]) for p in pages for e in p["edges"]] == [("needs", "unwind.dev/depends-on")] * 2
    for path, status, query in (
        ("teardowns", 400, {"limit": 0}),
        ("teardowns", 400, {"phaze": "Running"}),
        ("teardowns/nothing", 404, {}),
        (f"teardowns/{name}/plan", 410, {"continue": "hub/none"}),
        ("graph", 404, {"cluster": "nowhere"}),
        ("why", 400, {"ref": "not a reference"}),
        ("why", 400, {}),
        ("events", 404, {"teardown": "nothing"}),
    ):
        leader.get(path, status, **query)

    streams = [reader.events(teardown=name) for reader in both]
    assert [next(stream) for stream in streams] == [("reset", {})] * 2
    hub.api.patch(request, {"spec": {"dependents": "Delete"}})
    for reader, stream in zip(both, streams, strict=True):
        until(stream, "object", ref=f"{ns}/configmap/db", state="Terminating")
        wait_for(lambda r=reader: states(r, name)["web"] == "Gone", "the news from the edge")
        assert states(reader, name) == {"creds": "Waiting", "db": "Terminating", "kept": "Kept", "web": "Gone"}
        assert SLOW in str(reader.get("why", ref=f"{ns}/secret/creds", teardown=name)["causes"])
        assert reader.get("why", ref=f"edge:{ns}/cm/web")["state"] == "Gone"
        layout = reader.get("layout", teardown=name)
        rows = {box["title"]: box["y"] for box in layout["boxes"]}
        assert rows["web"] < rows["db"] < rows["creds"]
        assert [lane["cluster"] for lane in layout["lanes"]] == ["hub", "edge"]

    hub.api.patch(slow, {"metadata": {"finalizers": None}})
    for reader, stream in zip(both, streams, strict=True):
        assert until(stream, "teardown", name=name, phase="Completed")["gone"] == 3
        assert reader.get("expiries")["items"] == []
        assert [(r["ref"], r["state"]) for r in reader.get("remnants")["items"]] == [(f"{ns}/secret/kept", "Kept")]
        receipt = reader.get(f"teardowns/{name}/receipt")
        assert (receipt["result"], receipt["counts"]) == ("kept", {"deleted": 3, "kept": 1})
    assert leader.get("findings")["unchecked"] == []
    assert [each["teardown"] for each in leader.get("runs", search=name)["items"]] == [name]
    assert leader.get("clusters/edge/holds")["teardowns"] == []
    leader.get("finding", expect=404, id="none")
    assert leader.visited == leader.document["paths"].keys()
    assert [leader.metric("unwind_deletions_total", cluster=c, result="deleted") for c in ("hub", "edge")] == [2, 1]
    assert standby.metric("unwind_deletions_total") == 0
    assert (second.logs("write"), len(writes.deletes())) == ([], 3)

    # A kubeconfig that cannot be parsed is the likeliest way for a Secret's text to end up in an error.
    register(hub, first.namespace, f"users: [{{user: {{token: {SECRET}", name="broken")
    until(streams[0], "cluster", name="broken")
    wait_for(lambda: leader.get("clusters")["items"][0]["error"], "the error")
    with socket.create_connection(("127.0.0.1", first.wait_for_log("listening")["port"])) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\x01\r\n\r\n".encode())
        assert b" 400 " in connection.recv(100)

    metrics = leader.text("/metrics") + standby.text("/metrics")
    check_rotation(second, standby, tmp_path)
    assert list(doomed)[-1][0] == "error"

    assert not [word for word in (name, ns, "creds") if word in metrics]
    assert all(line.startswith(("unwind_", "#")) for line in metrics.splitlines())
    statuses = [hub.api.list("unwind.dev/v1alpha1", kind) for kind in ("Teardown", "RemoteCluster", "Remnant")]
    told = str([leader.transcript, standby.transcript, metrics, statuses, first.process.output, second.process.output])
    for secret in (SECRET, base64.b64encode(SECRET.encode()).decode(), token[-40:], edge.tokens["unwind"]):
        assert secret not in told
    assert first.process.stop() == 0, "an open stream must not hold the daemon up"


def trusting(authority):
    return ssl.create_default_context(cadata=authority.certificate)


def check_rotation(running, reader, folder):
    (folder / "tls.crt").write_text("half written")
    assert reader.text("/healthz") == "ok"
    running.wait_for_log("keeping the old certificate")
    renewed = Authority()
    renewed.server().write(folder, "tls")
    assert Reader(reader.url, tls=trusting(renewed)).text("/readyz") == "ok"
    with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
        reader.text("/healthz")
