"""The command line: target forms, bad input, the terminal, and what is drawn."""

import json
import signal

import pytest
import yaml

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import install_unwind
from tests.support.terminal import at_the_prompt


def targets(result):
    return sorted(step["ref"].rpartition("/")[2] for step in result.json()["steps"] if step["reason"] == "target")


def test_every_target_form(hub, ns, unwind, tmp_path):
    objects = [m.configmap("a", ns, labels={"app": "x"}), m.secret("b", ns, labels={"app": "x"}), m.configmap("c", ns)]
    hub.api.create_all([*objects, m.service("d", ns, labels={"app": "x"})])
    (tmp_path / "all" / "deeper").mkdir(parents=True)
    (tmp_path / "all" / "a.json").write_text(json.dumps(objects[0]))
    (tmp_path / "all" / "deeper" / "b.yml").write_text(yaml.safe_dump(objects[1]))
    gone = m.manifest("gone.example.com/v1", "Widget", "w", ns)

    def plan(*args, **options):
        return unwind("plan", *args, "-o", "json", **options)

    assert targets(plan(f"hub:{ns}/ConfigMap/a,{ns}/secrets/b", f"{ns}/CM/c")) == ["a", "b", "c"]
    assert targets(plan("-n", ns, "cm,secret,all", "-l", "app in (x)")) == ["a", "b", "d"]
    assert targets(plan("-f", tmp_path / "all", "-R")) == ["a", "b"]
    piped = plan("-f", "-", stdin="\ufeff---\r\n" + yaml.safe_dump_all([objects[2], None, gone], line_break="\r\n"))
    assert targets(piped) == ["c"]
    assert "this cluster serves no type widget.gone.example.com" in piped.json()["notes"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["widgets/a"], "serves no type 'widgets'"),
        (["far:cm/a"], "no cluster is called 'far'"),
        (["cm/a", "--retain", "pcv"], "no cluster serves a type 'pcv'"),
        (["events/a"], "does not delete Events"),
        (["-f", "-"], "did you mean ingress.networking.k8s.io?"),
        (["cm/a", "--context", "nope"], "nope"),
    ],
)
def test_bad_input_gets_one_message_and_no_write(unwind, writes, args, message):
    old = yaml.safe_dump(m.manifest("extensions/v1beta1", "Ingress", "web", "default"))
    result = unwind("delete", *args, "--yes", stdin=old, expect=2)
    assert message in result.stderr
    assert len(result.output.splitlines()) == 1
    assert writes() == []


def test_ctrl_c_and_a_timeout_stop_cleanly(hub, ns, order, unwind):
    db = order.create(hub, m.configmap("db", ns))
    app = order.create(hub, m.configmap("app", ns, depends_on="cm/db", finalizers=["example.com/never"]))
    command = ("delete", "-n", ns, "cm/app", "cm/db")
    assert "--yes" in unwind(*command, expect=2).stderr
    order.assert_untouched(app)

    running = unwind.start(*command, "--yes")
    order.wait_started(app)
    assert running.stop(signal.SIGINT) == 1
    assert f"run the same command again: unwind delete -n {ns} cm/app cm/db --yes" in running.output
    assert "Traceback" not in running.output

    late = unwind(*command, "--yes", "--timeout", "300ms", "-o", "json", expect=1)
    assert (late.json()["result"], len(late.json()["remaining"])) == ("failed", 2)
    assert "example.com/never" in late.stderr
    order.assert_untouched(db)


@pytest.mark.parametrize(("answer", "code"), [("\n", 3), ("y\n", 0)])
def test_on_a_terminal_it_asks_and_shows_progress(hub, ns, order, kubeconfig, answer, code):
    target = order.create(hub, m.configmap("one", ns, finalizers=["example.com/hold"]))
    with at_the_prompt(kubeconfig(), "delete", f"{ns}/cm/one") as terminal:
        assert terminal.shows("Go ahead? [y/N]")
        order.assert_untouched(target)
        terminal.type(answer)
        if code == 0:
            wait_for(lambda: terminal.shows("0 gone, 1 to go"), "the progress bar")
            order.wait_started(target)
            hub.api.patch(target, {"metadata": {"finalizers": None}})
        wait_for(lambda: terminal.shows("Nothing was changed" if code else "Done: 1 object gone"), "the outcome")
        assert terminal.wait() == code
    assert (b"0 gone, 1 to go" in terminal.screen) == (hub.api.find(target) is None) == (code == 0)


def test_interactive_asks_even_with_yes_and_needs_a_terminal(hub, ns, order, kubeconfig, unwind):
    target = order.create(hub, m.configmap("one", ns))
    command = ("delete", f"{ns}/cm/one", "--yes", "-i")
    assert "no terminal to confirm on: leave out -i" in unwind(*command, expect=2).stderr
    with at_the_prompt(kubeconfig(), *command) as terminal:
        terminal.type("n\n")
        assert terminal.wait() == 3
    order.assert_untouched(target)


def test_names_stay_text_in_plans_and_diagrams(hub, ns, unwind):
    name = 'x"]; evil[\\\x1b[2J<b>'
    role = hub.api.create(m.role(name, ns, labels={"app": "odd"}))
    hub.api.create(m.configmap("part", ns, owner=role))
    target = ("-n", ns, "roles", "-l", "app=odd")

    assert "\\x1b[2J" in unwind("plan", *target).stdout
    dot = unwind("graph", *target).stdout
    assert r'/x\"]; evil[\\\\x1b[2J<b>"' in dot
    assert 'n0 -> n1 [label="part of (ownerReference)"' in dot
    mermaid = unwind("graph", *target, "-o", "mermaid").stdout
    assert not {"<", "\x1b", "\\"} & set(mermaid)
    assert mermaid.count('"') == 8
    drawing = unwind("graph", "-n", ns, "-o", "json").json()
    assert {node["name"] for node in drawing["nodes"]} >= {name, "part"}


def test_remnants_are_listed_exported_and_forgotten(hub, ns, unwind):
    install_unwind(hub)
    owner = hub.api.create(m.configmap("owner", ns))
    settings = hub.api.create(m.configmap("settings", ns, owner=owner, data={"a": "b"}, labels={"keep": "me"}))
    hub.api.create(m.secret("key", ns, {"password": "hunter2"}, owner=owner))
    hub.api.patch(settings, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    unwind("delete", f"{ns}/cm/owner", "--retain", "secrets", "--yes")

    stored = hub.api.list("unwind.dev/v1alpha1", "Remnant")
    assert len(stored) == 2
    plain = unwind("remnants", "export")
    assert [obj["data"] for obj in yaml.safe_load_all(plain.stdout)] == [{"a": "b"}]
    assert "aHVudGVyMg" not in json.dumps(stored) + plain.output
    assert "--with-secrets" in plain.stderr
    assert next(yaml.safe_load_all(unwind("remnants", "export", "--with-secrets").stdout))["data"] == {
        "password": "aHVudGVyMg=="
    }

    hub.api.delete(settings)
    listed = unwind("remnants", "list", "-o", "json").json()
    assert [(each["object"]["name"], each["state"]) for each in listed] == [("settings", "Gone"), ("key", "Kept")]
    unwind("remnants", "forget", *(each["name"] for each in listed))
    assert hub.api.list("unwind.dev/v1alpha1", "Remnant") == []
    assert hub.api.find(m.secret("key", ns))
