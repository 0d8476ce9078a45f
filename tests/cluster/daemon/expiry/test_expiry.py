"""Expiry on a real control plane. ConfigMaps stand in for previews, as a Namespace takes five seconds to go."""

import json
import sys
import time
from datetime import datetime

import pytest
import yaml

from tests.cluster.daemon.api.reader import Reader
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import wait_gone
from tests.support.commands import Runner
from tests.support.daemon import API_VERSION, Daemon, register, wait_phase
from tests.support.paths import ROOT

YEAR = 365 * 86400


def policy(ns, *, names=("pr-*",), **expire):
    match = {"types": ["configmaps"], "namespaces": [ns], "names": list(names)}
    return m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [{"match": match, "expire": expire}]})


def events(hub, ns, reason):
    return sorted(e["involvedObject"]["name"] for e in hub.api.list("v1", "Event", ns) if e["reason"] == reason)


def teardowns(hub, ns):
    found = ((each["spec"]["targets"][0].get("ref", ""), each) for each in hub.api.list(API_VERSION, "Teardown"))
    return {ref.rpartition("/")[2]: each for ref, each in found if ref.startswith(f"{ns}/")}


def annotate(hub, obj, **values):
    hub.api.patch(obj, {"metadata": {"annotations": {f"unwind.dev/{key}": value for key, value in values.items()}}})


def states(reader):
    return {item["ref"].rpartition("/")[2]: item["state"] for item in reader.get("expiries")["items"]}


def logged_at(line):
    return datetime.fromisoformat(line["time"]).timestamp()


def test_only_what_a_rule_matches_expires_and_each_after_its_notice(hub, ns, daemon, order):
    def make(name, **options):
        return order.create(hub, m.configmap(name, ns, **options))

    old, extended = make("pr-old"), make("pr-extended")
    data, held = make("pr-data", annotations={"unwind.dev/data": "true"}), make("pr-held")
    needy = make("needy", depends_on="cm/pr-held", annotations={"unwind.dev/ttl": "1s"})
    forever = make("pr-forever", annotations={"janitor/ttl": "forever"})
    wrong = make("pr-wrong", annotations={"janitor/ttl": "3 days"})
    running = daemon()
    reader = Reader(running.url, hub.tokens["admin"])
    rule = hub.api.create(policy(ns, after="0s", notice="3s"))

    wait_for(lambda: "pr-extended" in events(hub, ns, "Expiring"), "the notice")
    annotate(hub, extended, ttl="30d")
    wait_gone(hub, old)
    told = [line for line in running.logs("expiry") if line["ref"].endswith("/pr-old")]
    deleted = running.wait_for_write("delete", f"{ns}/configmap/pr-old")
    assert [line for line in running.logs("write") if line["verb"] == "delete"] == [deleted]
    assert logged_at(deleted) - logged_at(told[0]) >= 3

    wait_for(lambda: len(teardowns(hub, ns)) == 3, "the Teardowns")
    made = teardowns(hub, ns)
    assert wait_phase(hub, made["pr-data"], "Blocked")["blockers"][0]["reason"] == "DataWithoutConsent"
    assert wait_phase(hub, made["pr-held"], "Blocked")["blockers"][0]["reason"] == "OutsideDependent"
    wait_phase(hub, made["pr-old"], "Completed")
    wait_for(lambda: events(hub, ns, "Expiring") == ["pr-data", "pr-extended", "pr-held", "pr-old"], "four Events")
    assert events(hub, ns, "ExpiryUnreadable") == ["pr-wrong"]
    expected = {"pr-data": "Started", "pr-held": "Started", "pr-extended": "Scheduled"}
    wait_for(lambda: states(reader) == expected | {"pr-forever": "Never", "pr-wrong": "Unreadable"}, "the list")
    assert reader.metric("unwind_expiries", state="Unreadable") == 1

    # One write both lifts the blocker and extends the date, so only the run's own check can stop it.
    annotate(hub, data, data=None, expires="2999-01-01")
    wait_gone(hub, made["pr-data"])
    hub.api.delete(rule)
    wait_gone(hub, made["pr-held"])
    wait_for(lambda: events(hub, ns, "ExpiryCancelled") == ["pr-data", "pr-extended", "pr-held"], "three Events")
    order.assert_untouched(extended, data, held, needy, forever, wrong)


def test_a_rule_reaches_a_system_namespace_or_a_remote_cluster_only_if_it_says_so(
    hub, edge, ns, edge_ns, daemon, order
):
    name = m.unique("pr")
    near = hub.api.create(m.configmap(name, ns))
    system = order.create(hub, m.configmap(name, "kube-system"))
    remote = order.create(edge, m.configmap(name, ns))
    janitors = [
        order.create(hub, m.configmap(f"{name}-{ttl}", ns, annotations={"janitor/ttl": ttl})) for ttl in ("0d", "0m1s")
    ]
    running = daemon()
    register(hub, running.namespace, edge.context("unwind"))
    reader = Reader(running.url, hub.tokens["admin"])

    def apply(**match):
        rule = {"match": {"types": ["configmaps"], "names": [f"{name}*"], **match}}
        rule["expire"] = {"after": "0s", "notice": "500ms"}
        hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))

    def reasons():
        return {item["ref"]: (item["state"], item["reason"]) for item in reader.get("expiries")["items"]}

    apply()
    wait_gone(hub, near)
    # The daemon may hear late that this one has gone, and so list four before it has read the edge.
    wait_for(lambda: f"{ns}/configmap/{name}" not in reasons(), "the expired object to be dropped")
    wait_for(lambda: len(reasons()) == 4, "every object to be listed")
    source = f"DeletionPolicy {ns}, rule 1"
    left = reasons()
    assert left[f"edge:{ns}/configmap/{name}"] == ("Never", f"{source} does not list cluster edge in match.clusters")
    assert left[f"kube-system/configmap/{name}"][0] == left[f"{ns}/configmap/{name}-0d"][0] == "Never"
    assert left[f"{ns}/configmap/{name}-0m1s"][0] == "Unreadable"
    order.assert_untouched(system, remote)

    apply(clusters=["*"], namespaces=[ns, "kube-system"])
    wait_gone(hub, system)
    wait_gone(edge, remote)
    order.assert_untouched(*janitors)


def test_a_rule_chooses_dependents_and_backup(hub, ns, daemon, order):
    preview = order.create(hub, m.configmap("pr-1", ns))
    webhook = order.create(hub, m.configmap("hook", ns, depends_on="cm/pr-1"))
    daemon()
    rule = policy(ns, after="0s", notice="0s", dependents="Delete", backup="None")
    rule["spec"]["rules"] += policy(ns, notice="0s", dependents="Delete", backup="Manifests")["spec"]["rules"]
    hub.api.create(rule)
    wait_gone(hub, preview)
    order.assert_order(webhook, preview)
    assert teardowns(hub, ns)["pr-1"]["spec"]["backup"] == "Manifests"


def test_a_dependent_out_of_the_rules_reach_blocks_the_expiry(hub, ns, daemon, order):
    preview = order.create(hub, m.configmap("pr-1", ns))
    system = order.create(hub, m.configmap(ns, "kube-system", depends_on=f"{ns}/cm/pr-1"))
    daemon()
    hub.api.create(policy(ns, after="0s", notice="0s", dependents="Delete"))
    made = wait_for(lambda: teardowns(hub, ns), "its Teardown")["pr-1"]
    assert "does not name the system Namespace kube-system" in wait_phase(hub, made, "Blocked")["message"]
    order.assert_untouched(preview, system)


def test_notice_is_given_again_once_protect_is_lifted(hub, ns, daemon):
    """Each preview owns a protected claim. One is freed while a daemon runs, and one while none does."""
    claims = {}
    for name in ("pr-up", "pr-down"):
        owner = hub.api.create(m.configmap(name, ns))
        claims[name] = hub.api.create(m.pvc(name, ns, owner=owner, annotations={"unwind.dev/policy": "Protect"}))
    first = daemon()
    hub.api.create(policy(ns, after="0s", notice="1s", deleteData=True))
    wait_for(lambda: len(teardowns(hub, ns)) == 2, "both Teardowns")
    for made in teardowns(hub, ns).values():
        assert wait_phase(hub, made, "Blocked")["blockers"][0]["reason"] == "Protected"

    def assert_goes_after_a_full_notice(name, running):
        wait_gone(hub, claims[name])
        wait_for(lambda: events(hub, ns, "Expiring").count(name) == 2, "the second notice's Event")
        notice = [line for line in running.logs("expiry") if line["reason"] == "Expiring" and name in line["ref"]][-1]
        deleted = running.wait_for_write("delete", f"{ns}/persistentvolumeclaim/{name}")
        assert logged_at(deleted) - logged_at(notice) >= 1

    annotate(hub, claims["pr-up"], policy=None)
    assert_goes_after_a_full_notice("pr-up", first)
    first.process.stop()
    annotate(hub, claims["pr-down"], policy=None)
    assert_goes_after_a_full_notice("pr-down", daemon())


def test_a_restart_and_a_failover_shorten_no_notice_and_repeat_no_expiry(hub, ns, daemon):
    kept = hub.api.create(m.configmap("pr-1", ns, annotations={"unwind.dev/policy": "Retain"}))
    second = hub.api.create(m.configmap("pr-2", ns, annotations={"unwind.dev/ttl": "1s"}))
    hub.api.create(policy(ns, after="0s", notice="2s"))
    first = daemon(expiriesPerMinute=0)
    reader = Reader(first.url, hub.tokens["admin"])
    wait_for(lambda: set(states(reader).values()) == {"Announced"}, "both notices to be saved")
    first.process.kill()

    # Its Lease outlasts the notice, so by the wall clock both are overdue when this one leads.
    restarted = daemon(expiriesPerMinute=1)
    started = restarted.wait_for_log("write")
    assert logged_at(started) - logged_at(restarted.logs("leading")[0]) >= 1.5
    (name,) = teardowns(hub, ns)
    assert name == "pr-1"
    wait_phase(hub, teardowns(hub, ns)[name], "Completed")
    hub.api.delete(teardowns(hub, ns)[name])

    standby = daemon(until="synced", expiriesPerMinute=2)
    assert hub.api.find(second) and states(Reader(standby.url, hub.tokens["admin"]))["pr-1"] == "Started"
    restarted.process.stop()
    wait_gone(hub, second)
    assert list(teardowns(hub, ns)) == ["pr-2"] and hub.api.find(kept)
    assert events(hub, ns, "Expiring") == ["pr-1", "pr-2"]


@pytest.fixture
def skewed_daemon(daemon_ns, kubeconfig, tmp_path):
    """Returns a daemon, and a function that moves its own clock and the API server's as it sees it."""
    skew, config = tmp_path / "skew", tmp_path / "settings"

    def jump(own, server):
        (tmp_path / "next").write_text(f"{own} {server}")
        (tmp_path / "next").replace(skew)

    jump(0, 0)
    config.write_text(json.dumps({"namespace": daemon_ns, "listen": "127.0.0.1:0", "guard": "Off"}))
    with Runner([sys.executable, "-P", ROOT / "tests" / "support" / "skewed_clock.py", skew], kubeconfig) as runner:
        running = Daemon(runner.start("serve", "--config", config), daemon_ns)
        running.wait_for_log("leading")
        yield running, jump


def test_a_clock_that_jumps_expires_nothing_early_or_twice(hub, ns, skewed_daemon):
    running, jump = skewed_daemon
    reader = Reader(running.url, hub.tokens["admin"])
    preview = hub.api.create(m.configmap("pr-1", ns))
    hub.api.create(policy(ns, after="30d", notice="5s"))

    def after_a_pass():
        """Each pass reports a new unreadable date last of all."""
        probe = hub.api.create(m.configmap(name := m.unique("pr"), ns, annotations={"janitor/ttl": "?"}))
        wait_for(lambda: name in events(hub, ns, "ExpiryUnreadable"), "a pass")
        hub.api.delete(probe)
        return events(hub, ns, "Expiring"), list(teardowns(hub, ns))

    for skews in ((YEAR, 0), (0, YEAR)):
        jump(*skews)
        assert after_a_pass() == ([], []) and states(reader)["pr-1"] == "Scheduled"

    jump(YEAR, YEAR)
    began = time.monotonic()
    assert after_a_pass()[0] == ["pr-1"]
    jump(2 * YEAR, 2 * YEAR)
    assert after_a_pass()[1] == []
    jump(-YEAR, -YEAR)
    wait_for(lambda: after_a_pass() and time.monotonic() - began > 6, "the notice to have run")
    assert after_a_pass() == (["pr-1"], [])

    jump(2 * YEAR, 2 * YEAR)
    after_a_pass()
    wait_gone(hub, preview)
    assert after_a_pass() == (["pr-1"], ["pr-1"])


def test_a_rule_file_is_tried_without_being_applied(hub, ns, daemon_ns, unwind, writes, tmp_path):
    hub.api.create_all(
        [m.configmap("pr-1", ns), m.configmap("pr-2", ns, annotations={"janitor/expires": "2999-01-01"})]
    )
    (file := tmp_path / "rule.yaml").write_text(yaml.safe_dump(policy(ns, after="3d", deleteData=True)))

    first, second = unwind("expiries", "-f", file, "-o", "json").json()
    assert (first["ref"], first["state"], first["deleteData"]) == (f"{ns}/configmap/pr-1", "Scheduled", True)
    assert datetime.fromisoformat(first["notBefore"]).timestamp() == pytest.approx(time.time() + 3 * 86400, abs=120)
    assert second["notBefore"] == "2999-01-01T00:00:00Z" and "janitor/expires" in second["reason"]

    wrong = yaml.safe_dump(policy(ns, after="3 days"))
    assert "'3 days' is not a duration" in unwind("expiries", "-f", "-", stdin=wrong, expect=2).output
    assert writes() == []
