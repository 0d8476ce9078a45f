"""A restore creates only what the run deleted, starts no work again, and leaves alone what has changed since."""

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.charts import hook
from tests.support.cluster import install_crds
from tests.support.daemon import API_VERSION, install_unwind, teardown, wait_phase

HOLD = "example.com/hold"


def test_a_stopped_or_killed_run_is_undone_only_as_far_as_it_went(hub, ns, unwind):
    api = hub.api
    for ending in ("stop", "kill"):
        role = m.role(ending, ns)
        binding = api.create(m.binding(role, "alice"))
        needs = f"rolebinding/{binding['metadata']['name']}"
        slow = api.create(m.configmap(f"slow-{ending}", ns, depends_on=needs, finalizers=[HOLD]))
        between = api.create(m.configmap(f"between-{ending}", ns, depends_on=needs))
        api.patch(slow, {"metadata": {"annotations": {"unwind.dev/depends-on": f"cm/between-{ending}"}}})
        quick = api.create(m.configmap(f"quick-{ending}", ns))
        names = (f"cm/{each['metadata']['name']}" for each in (slow, between, quick))
        running = unwind.start("delete", "-n", ns, needs, *names, "--yes")
        wait_for(lambda: not api.find(quick) and "deletionTimestamp" in api.get(slow)["metadata"])  # noqa: B023
        assert "still going" in unwind("restore", "last", "--yes", expect=3).prose
        getattr(running, ending)()
        api.delete(binding)
        api.set_finalizers(api.get(slow), [])

        shown = unwind("restore", "last", "--yes").prose

        assert "the run did not delete it" in shown
        assert (bool(api.find(quick)), bool(api.find(slow)), bool(api.find(binding))) == (True, True, False)


def test_nothing_runs_again_and_what_is_taken_or_past_gives_way(hub, ns, unwind):
    api = hub.api
    group = f"{m.unique()}.example.com"
    install_crds(hub, *(m.crd(group, kind) for kind in ("Restore", "PipelineRun", "Server")))
    statuses = {
        "Restore": {"phase": "Running"},
        "PipelineRun": {"conditions": [{"type": "Succeeded", "status": "False"}]},
        "Server": {"phase": "Failed"},
    }
    custom = [api.apply(m.manifest(f"{group}/v1", kind, "one", ns, spec={"a": 1})) for kind in statuses]
    for obj in custom:
        api.patch(obj, {"status": statuses[obj["kind"]]}, "status")
    cleanup = api.create(hook(m.job("cleanup", ns)))
    dated = api.create(m.configmap("dated", ns, annotations={"unwind.dev/expires": "2001-01-01"}))
    balanced = {"type": "LoadBalancer", "externalTrafficPolicy": "Local"}
    service = m.service("web", ns)
    service = api.create(service | {"spec": service["spec"] | balanced})
    account = api.patch(m.service_account("default", ns), {"imagePullSecrets": [{"name": "old"}]})
    targets = [f"{obj['kind']}.{group}/one" for obj in custom]
    unwind("delete", "-n", ns, *targets, "job/cleanup", "cm/dated", "svc/web", "sa/default", "--yes")
    squatter = m.service("squatter", ns)
    ports = [service["spec"]["ports"][0]["nodePort"], service["spec"]["healthCheckNodePort"]]
    squatter["spec"] |= {"type": "NodePort", "clusterIP": service["spec"]["clusterIP"]}
    squatter["spec"]["ports"] = [{"name": f"p{port}", "port": port, "nodePort": port} for port in ports]
    api.create(squatter)
    wait_for(lambda: api.find(account), "a new default account")
    changed = api.patch(account, {"automountServiceAccountToken": False})

    shown = unwind("restore", "last", "--yes").prose

    assert [obj["kind"] for obj in (*custom, cleanup) if api.find(obj)] == ["Server"]
    assert "annotations" not in api.get(dated)["metadata"]
    assert api.get(service)["spec"]["ports"][0]["nodePort"] not in ports
    assert all(f"its node port {port} is taken" in shown for port in ports)
    assert api.get(account) == changed


def test_a_secret_that_was_made_anew_is_not_called_back(hub, ns, unwind):
    hub.api.create(m.secret("db", ns, {"password": "old"}))
    unwind("delete", f"{ns}/secret/db", "--yes")
    new = hub.api.create(m.secret("db", ns, {"password": "new"}))
    assert "another Secret has its name" in unwind("restore", "last", "--yes", expect=4).prose
    assert hub.api.get(new) == new


def test_a_pack_says_how_a_kind_adopts_and_an_unknown_one_keeps_its_remnant(hub, ns, unwind, tmp_path):
    api = hub.api
    install_unwind(hub)
    group = f"{m.unique()}.example.com"
    install_crds(hub, m.crd(group, "Workspace"), m.crd(group, "Vault"))
    (pack := tmp_path / "pack.yaml").write_text(f"""
        name: example
        types:
          - groups: [{group}]
            external: {{data: true, orphan: {{patch: {{spec: {{keep: true}}}}}}}}
          - groups: [{group}]
            kinds: [Workspace]
            adopt: {{patch: {{spec: {{adopt: true}}}}, copy: [{{from: status.id, to: spec.id}}], status: [status.id]}}
        """)
    objects = [api.apply(m.manifest(f"{group}/v1", kind, "one", ns, spec={"a": 1})) for kind in ("Workspace", "Vault")]
    api.patch(objects[0], {"status": {"id": "ws-7", "ready": True}}, "status")
    orphan = ("--orphan", f"workspace.{group}", "--orphan", f"vault.{group}")
    unwind("delete", "-n", ns, f"workspace.{group}/one", f"vault.{group}/one", *orphan, "--packs", pack, "--yes")

    shown = unwind("restore", "last", "--yes").prose

    workspace = api.get(objects[0])
    assert (workspace["spec"], workspace["status"]) == ({"a": 1, "adopt": True, "id": "ws-7"}, {"id": "ws-7"})
    (remnant,) = api.list(API_VERSION, "Remnant")
    assert remnant["spec"]["object"]["kind"] == "Vault"
    assert f"unwind remnants forget {remnant['metadata']['name']}" in shown


def test_last_is_never_an_older_run(hub, ns, unwind, daemon, state):
    api = hub.api
    older, submitted, unrecorded = api.create_all(m.secret(name, ns, {"k": "v"}) for name in ("a", "b", "c"))
    daemon()
    unwind("delete", f"{ns}/secret/a", "--yes")
    name = unwind("delete", f"{ns}/secret/b", "--submit", "--yes", "-o", "json").json()
    wait_phase(hub, teardown(name=name["teardown"]), "Completed")
    unwind("restore", "last", "--yes")
    assert (api.get(submitted)["data"], api.find(older)) == (submitted["data"], None)

    moved = state.rename(state.with_name("moved"))
    state.write_text("in the way")
    assert "going on without a backup" in unwind("delete", f"{ns}/secret/c", "--yes").prose
    state.unlink()
    moved.rename(state)
    assert "could not write its receipt" in unwind("restore", "last", "--yes", expect=2).prose
    assert not api.find(unrecorded)
