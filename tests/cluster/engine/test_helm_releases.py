"""`--helm-release` and `helmRelease`, on releases that the real helm installed."""

import pytest

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.charts import Kubelet, hook, stored_release, write_chart
from tests.support.daemon import teardown, wait_phase

KEEP = {"helm.sh/resource-policy": "keep"}
PROTECT = {"unwind.dev/policy": "Protect"}


@pytest.fixture
def install(helm, ns, tmp_path):
    def run(name, *objects, flags=(), **options):
        helm("upgrade", "--install", name, write_chart(tmp_path / name, *objects), "-n", ns, *flags, **options)

    return run


@pytest.fixture
def uninstall(unwind, ns):
    return lambda *args, **options: unwind("delete", "--helm-release", "web", "-n", ns, "--yes", *args, **options)


def job(name, ns):
    obj = m.job(name, ns)
    obj["spec"]["backoffLimit"] = 0
    return obj


def pod(name, ns, **spec):
    return m.pod(name, ns, {"restartPolicy": "Never", **spec})


def names(hub, kind, ns, api_version="v1"):
    return {obj["metadata"]["name"] for obj in hub.api.list(api_version, kind, ns)} - {"kube-root-ca.crt"}


def test_a_release_goes_in_order_between_its_hooks(hub, ns, install, uninstall, helm, unwind, writes, controller):
    kubelet = Kubelet(hub, ns, controller)
    moved, kept = m.configmap("moved", ns), m.configmap("kept", ns, annotations=KEEP)
    objects = [
        *(m.secret("db", ns), m.configmap("app", ns, depends_on="secret/db"), moved, kept),
        hook(m.configmap("settings", ns), "pre-install,pre-delete", -1),
        hook(pod("b-first", ns, imagePullSecrets=[{"name": "db"}]), weight=2),
        hook(job("a-second", ns), weight=10, policy="hook-succeeded"),
        hook(pod("last", ns), "post-delete", policy="hook-succeeded"),
    ]
    install("web", *objects)
    install("web", *objects)
    install("other", moved, flags=["--take-ownership"])
    hub.api.patch(kept, {"metadata": {"annotations": dict.fromkeys(KEEP)}})

    plan = unwind("plan", "--helm-release", "web", "-n", ns, "-o", "json").json()
    assert [each["ref"].rpartition("/")[2] for each in plan["hooks"]] == ["settings", "b-first", "a-second", "last"]
    assert "a-second" in unwind("plan", "--helm-release", "web", "-n", ns).stdout.partition("Hooks to run")[2]
    assert writes() == []

    assert "configmap/moved" in uninstall().output
    done = [(w.verb, w.name) for w in writes() if w.verb in ("create", "delete") and w.resource != "remnants"]
    assert [each for each in done if not each[1].startswith("a-second-")] == [
        *(("delete", "settings"), ("create", "settings"), ("create", "b-first"), ("create", "a-second")),
        *(("delete", "a-second"), ("delete", "app"), ("delete", "db"), ("delete", "sh.helm.release.v1.web.v1")),
        *(("create", "last"), ("delete", "last"), ("delete", "sh.helm.release.v1.web.v2")),
    ]
    assert kubelet.ran == ["b-first", "a-second", "last"]
    assert names(hub, "ConfigMap", ns) == {"moved", "kept", "settings"}
    assert helm("list", "-n", ns, "-q").stdout.split() == ["other"]
    assert "was not found" in uninstall(expect=1).output


def test_a_failed_hook_stops_the_run_and_a_killed_run_goes_on(hub, ns, install, uninstall, unwind, controller):
    kubelet = Kubelet(hub, ns, controller, backup="Failed", after=None)
    app = m.configmap("app", ns, finalizers=["example.com/held"])
    install("web", app, hook(job("backup", ns)), hook(pod("after", ns), "post-delete"))

    assert f"pre-delete hook {ns}/job.batch/backup" in uninstall(expect=1).output.rpartition("Blocked")[2]
    assert "deletionTimestamp" not in hub.api.get(app)["metadata"]

    def kill_once(reached, what):
        running = unwind.start("delete", "--helm-release", "web", "-n", ns, "--yes")
        wait_for(reached, what)
        running.kill()

    kubelet.outcomes["backup"] = "Succeeded"
    kill_once(lambda: "deletionTimestamp" in hub.api.get(app)["metadata"], "the release to begin going")
    hub.api.patch(app, {"metadata": {"finalizers": None}})
    kill_once(lambda: "after" in names(hub, "Pod", ns), "the post-delete hook")
    kubelet.outcomes["after"] = "Succeeded"
    uninstall()
    assert kubelet.ran == ["backup", "backup", "after"]
    assert names(hub, "Secret", ns) == set()


def test_a_failure_cleans_up_by_policy_but_spares_what_is_protected(hub, ns, install, uninstall, controller):
    Kubelet(hub, ns, controller, check="Failed")
    earlier = (m.configmap("plain", ns), m.configmap("guarded", ns, annotations=PROTECT))
    install(
        "web",
        *(hook(obj, policy="hook-succeeded") for obj in earlier),
        hook(pod("check", ns), weight=1, policy="hook-failed"),
    )

    assert "guarded stays" in uninstall(expect=1).output
    assert (names(hub, "ConfigMap", ns), names(hub, "Pod", ns)) == ({"guarded"}, set())


def test_a_hooks_own_deletes_obey_protect_and_consent(hub, ns, install, uninstall, writes):
    guarded = hook(m.configmap("guarded", ns, annotations=PROTECT), "pre-install,pre-delete")
    data = hook(m.configmap("data", ns, annotations={"unwind.dev/data": "true"}), "pre-install,pre-delete")
    install("web", m.configmap("app", ns), guarded, data, hook(m.secret("taken", ns)), env={"HELM_DRIVER": "configmap"})
    hub.api.create(m.secret("taken", ns))

    blockers = uninstall("-o", "json", expect=3).json()["blockers"]
    assert {b["ref"].rpartition("/")[2]: b["reason"] for b in blockers} == {
        "guarded": "Protected",
        "data": "DataWithoutConsent",
        "taken": "HookRefused",
    }
    assert writes() == []
    uninstall("--no-hooks")
    assert names(hub, "ConfigMap", ns) == {"guarded", "data"}


def test_the_daemon_uninstalls_and_trusts_no_record(hub, ns, install, uninstall, daemon, controller, helm):
    kubelet, running = Kubelet(hub, ns, controller), daemon()
    install("web", m.secret("db", ns, {"password": "hunter2"}), m.configmap("app", ns), hook(pod("backup", ns)))
    submitted = uninstall("--submit", "-o", "json").json()["teardown"]
    status = wait_phase(hub, teardown(name=submitted), "Completed")
    assert (kubelet.ran, helm("list", "-n", ns, "-q").stdout) == (["backup"], "")

    victim = hub.api.create(m.configmap(m.unique(), "default"))
    role = m.role(m.unique())
    hub.api.create(stored_release("forged", ns, m.configmap(victim["metadata"]["name"], "default"), hook(role)))
    forged = hub.api.create(teardown({"namespace": ns, "helmRelease": "forged"}))
    assert [blocker["reason"] for blocker in wait_phase(hub, forged, "Blocked")["blockers"]] == ["HookRefused"]
    hub.api.patch(forged, {"spec": {"noHooks": True}})
    wait_phase(hub, forged, "Completed")
    assert hub.api.find(victim)
    assert not hub.api.find(role)

    record = hub.api.create(stored_release("swapped", ns, hook(m.configmap("shown", ns))))
    swapped = hub.api.create(teardown({"namespace": ns, "helmRelease": "swapped"}, approval="Manual"))
    shown = wait_phase(hub, swapped, "AwaitingApproval")
    assert shown["hooks"] == [f"pre-delete hook {ns}/configmap/shown"]
    hub.api.patch(record, {"data": stored_release("swapped", ns, hook(m.configmap("unshown", ns)))["data"]})
    hub.api.patch(swapped, {"spec": {"approvedDigest": shown["digest"]}})
    assert "changed since the plan" in str(wait_phase(hub, swapped, "Blocked")["blockers"])
    assert names(hub, "ConfigMap", ns) == set()
    assert "hunter2" not in running.process.output + str(status)
