"""What kubectl's users type."""

import os
import re
import shlex
import subprocess
import sys

import yaml

from orchestrator.cli.app import UNWIND
from orchestrator.cli.arguments import REFUSED
from orchestrator.sandbox.binaries import binary
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.commands import installed_path


def test_each_flag_of_kubectl_delete_works_or_says_what_to_use(hub, unwind, kubectl):
    listed = kubectl("delete", "--help").stdout + kubectl("options").stdout
    theirs = {name for pair in re.findall(r"^    (?:(-\w), )?(--[-\w]+)=", listed, re.M) for name in pair if name}
    ours = UNWIND.subcommand("delete").options
    assert len(theirs) > 50
    assert theirs - ours.keys() == REFUSED.keys()
    assert "--retain" in unwind("delete", "deploy/web", "--cascade=orphan", expect=2).stderr
    assert re.fullmatch(r"unwind \d+\.\d+.*\n", unwind("--context", "hub", "version", "--client").stdout)


def test_selecting_and_dry_runs(hub, ns, unwind, writes, tmp_path):
    other, labels = create_namespace(hub, m.unique()), {"run": ns}
    hub.api.create_all([m.configmap(n, where, labels=labels) for n, where in (("a", ns), ("b", ns), ("c", other))])
    wait_for(lambda: hub.api.find(m.configmap("kube-root-ca.crt", ns)), "the Namespace's own ConfigMap")
    (tmp_path / "a.yaml").write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n")
    (tmp_path / "kustomization.yaml").write_text(f"namespace: {ns}\nresources: [a.yaml]\n")

    def names(*words, **options):
        return sorted(unwind("-n", ns, "delete", *words, "-o=name", **options).stdout.split())

    assert names("cm", "--all", "--dry-run") == ["configmap/a", "configmap/b"]
    everywhere = names("cm", "-A", "-l", f"run={ns}", "--field-selector", "metadata.name!=b", "--dry-run=server", "-y")
    assert everywhere == sorted([f"{ns}/configmap/a", f"{other}/configmap/c"])
    assert names("-k", tmp_path, "--dry-run=client", env={"PATH": str(binary("kubectl").parent)}) == ["configmap/a"]
    assert "not a known field" in unwind("plan", "cm", "--field-selector", "spec.x=1", expect=2).stderr
    assert writes() == []

    twice = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {app: x, app: y}\n"
    assert names("-f", "-", "--yes", "--dry-run=none", stdin=twice) == ["configmap/a"]
    done = yaml.safe_load(unwind("delete", "-n", ns, "cm", "--all", "-o", "yaml", "--yes").stdout)
    assert (done["result"], [step["ref"] for step in done["steps"]]) == ("done", [f"{ns}/configmap/b"])
    assert hub.api.find(m.configmap("c", other))


def test_wait_false_keeps_the_order_and_skips_only_the_last_wait(hub, ns, order, unwind, slow_finalizer):
    db = order.create(hub, m.configmap("db", ns, finalizers=["example.com/never"]))
    app = order.create(hub, m.configmap("app", ns, depends_on="cm/db", finalizers=[slow_finalizer(hub, ns, 0.5)]))
    output = unwind("delete", "-n", ns, "cm", "db", "app", "--wait=false", "--yes").stdout
    assert "1 gone, 1 still terminating" in output
    assert "Done" not in output
    hub.api.patch(db, {"metadata": {"finalizers": None}})
    order.assert_order(app, db)


def test_as_group(hub, ns, unwind):
    hub.api.create(m.configmap("one", ns))
    command = ("delete", f"{ns}/cm/one", "--yes", "--as-group", "system:masters")
    assert "needs a user" in unwind(*command, expect=2).stderr
    unwind(*command[:3], "--as", "alice", expect=3)
    unwind(*command, "--as", "alice", "--as-uid", "7")
    assert hub.api.find(m.configmap("one", ns)) is None


def test_completion_in_bash_and_as_a_kubectl_plugin(hub, ns, kubeconfig, kubectl):
    hub.api.create_all([m.secret("alpha", ns), m.role("system:$(odd) one", ns)])
    env = {"PATH": installed_path(), "KUBECONFIG": str(kubeconfig())}

    def bash(line):
        script = 'source <(unwind completion bash); COMP_LINE=$1; COMP_POINT=${#1}; _unwind; echo "${COMPREPLY[@]}"'
        run = subprocess.run(["bash", "-c", script, "-", line], env=os.environ | env, capture_output=True, text=True)
        return run.stdout.strip()

    assert bash("unwind --context hub del") == "delete"
    assert bash("unwind delete --keep") == "--keep-going"
    assert bash("unwind delete deploy,statef") == "deploy,statefulsets"
    assert bash(f"unwind plan --namespace={ns[:-1]}") == ns
    assert bash(f"unwind why {ns}/role/system:") == r"\$\(odd\)%20one"
    assert kubectl("__complete", "unwind", "delete", "-n", ns, "secret", "", env=env).stdout == "alpha\n:4\n"
    assert "1 object to delete" in kubectl("unwind", "-n", ns, "plan", "secret", "alpha", env=env).stdout


def test_completion_asks_as_the_impersonated_identity(hub, ns, unwind):
    hub.api.create(m.secret("alpha", ns))

    def offered(*flags):
        return unwind("__complete", "delete", *flags, "-n", ns, "secret", "").stdout.split()[:-1]

    assert offered("--as", "alice") == []
    assert offered("--as", "alice", "--as-group", "system:masters") == ["alpha"]
    # As for every command, a UID needs a user. Completion must not fall back to the caller's own rights.
    assert offered("--as-uid", "7") == []


def test_a_suggested_command_runs_whatever_the_name(hub, ns, unwind):
    hub.api.create_all([m.configmap("db", ns), m.role("a b,'c';[d]", ns, depends_on="cm/db")])
    refusal = unwind("delete", f"{ns}/cm/db", "--yes", expect=3).stdout
    waiver = shlex.split(re.search(r"--ignore-dependent\s+\S+", refusal)[0])
    assert "1 object to delete" in unwind("plan", f"{ns}/cm/db", *waiver).stdout
    assert "Done: 2 objects gone" in unwind(*shlex.split(refusal.splitlines()[-1])[1:]).stdout


def test_odd_streams_and_huge_input_give_no_traceback(hub, ns, unwind, kubeconfig):
    hub.api.create_all([m.configmap("db", ns), m.role("\u4e2d", ns, depends_on="cm/db")])
    words = ("delete", f"{ns}/cm/db", "--with-dependents")

    def shell(redirection, *more, **env):
        command = ["sh", "-c", f'exec "$@" {redirection}', "-", sys.executable, "-m", "orchestrator", *more]
        return subprocess.run(command, env={**os.environ, "KUBECONFIG": str(kubeconfig()), **env}, capture_output=True)

    tree = shell("", *words, "--dry-run", "--full", PYTHONIOENCODING="cp1252")
    assert (tree.returncode, tree.stderr) == (0, b"")
    assert re.search(rb"`- \S+/\\u4e2d", tree.stdout)
    assert shell("<&-", "plan", "-f", "-").stderr == b"error: no objects in standard input\n"
    assert shell("<&- >&- 2>&-", *words, "--yes").returncode == 0
    assert hub.api.find(m.configmap("db", ns)) is None
    assert "limit of 200,000" in unwind("plan", "-f", "-", stdin="[" + "[]," * (2**24 // 3), expect=2).stderr


def test_a_bare_cluster_flag_never_deletes_in_the_current_context(hub, ns, edge, edge_ns, unwind, writes):
    here, there = (plane.api.create(m.configmap("cfg", ns)) for plane in (hub, edge))
    refusal = unwind("delete", "--cluster", "edge", "-n", ns, "cm", "cfg", "--yes", expect=2).stderr
    assert "--context edge" in refusal
    assert "--cluster edge=edge" in refusal
    assert writes() == []
    unwind("delete", "--cluster", "edge", f"edge:{ns}/cm/cfg", "--yes")
    assert hub.api.find(here)
    assert not edge.api.find(there)


def test_a_suggested_command_goes_to_the_cluster_that_the_flags_chose(hub, ns, edge, edge_ns, unwind, kubectl):
    protected = m.configmap("cfg", ns, annotations={"unwind.dev/policy": "Protect"})
    here, there = (plane.api.create(protected) for plane in (hub, edge))
    [blocker] = unwind("plan", "--context", "edge", f"{ns}/cm/cfg", "-o", "json", expect=3).json()["blockers"]
    kubectl(*shlex.split(blocker["message"].partition("kubectl ")[2]))
    assert "annotations" in hub.api.get(here)["metadata"]
    assert "annotations" not in edge.api.get(there)["metadata"]


def test_references_files_and_a_release_go_in_one_run(hub, ns, unwind, helm, order, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: web, version: 1.0.0}")
    (tmp_path / "chart/templates/a.yaml").write_text(yaml.safe_dump(m.configmap("web", ns, depends_on="cm/db")))
    helm("install", "web", tmp_path / "chart", "-n", ns)
    db = order.create(hub, m.configmap("db", ns))
    app = order.create(hub, m.configmap("app", ns, depends_on="cm/db"))
    (tmp_path / "db.yaml").write_text(yaml.safe_dump(m.configmap("db", ns)))
    unwind("delete", "-n", ns, "-f", tmp_path / "db.yaml", "cm/app", "--helm-release", "web", "--yes")
    order.assert_order(app, db)
    assert not hub.api.find(m.configmap("web", ns))
    assert helm("list", "-n", ns, "-q").stdout == ""


def test_request_timeout(hub, ns, unwind):
    target = hub.api.create(m.configmap("one", ns))
    assert "not a duration" in unwind("plan", f"{ns}/cm/one", "--request-timeout", "soon", expect=2).stderr
    assert "cannot be read" in unwind("plan", f"{ns}/cm/one", "--request-timeout=0.01ms", expect=3).stderr
    unwind("--request-timeout", "30", "delete", f"{ns}/cm/one", "--yes")
    assert not hub.api.find(target)


def test_compact_json_lists_a_shared_wait_once_and_expands_to_after(hub, ns, unwind):
    waves = [
        m.configmap(f"{wave}-{n}", ns, annotations={"kapp.k14s.io/change-group": wave, **rule}, labels={"a": "b"})
        for wave, rule in (("db", {}), ("app", {"kapp.k14s.io/change-rule": "delete before deleting db"}))
        for n in range(30)
    ]
    hub.api.create_all(waves)
    whole, compact = (unwind("plan", "-n", ns, "cm", "-l", "a=b", "-o", form) for form in ("json", "compact-json"))
    assert whole.stdout.count(f"{ns}/configmap/app-7") == 31
    assert compact.stdout.count(f"{ns}/configmap/app-7") == 2
    groups = compact.json()["groups"]
    expanded = [
        step["waits"] + [wait for n in step["waitGroups"] for wait in groups[n]] for step in compact.json()["steps"]
    ]
    assert expanded == [step["after"] for step in whole.json()["steps"]]
