"""CI jobs and sweeps, and the manual's recipes for them."""

import os
import re
import subprocess
from datetime import UTC, datetime

import yaml

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.commands import installed_path
from tests.support.daemon import teardown, wait_phase
from tests.support.paths import ROOT

PROTECT = {"unwind.dev/policy": "Protect"}


def recipes(page, heading):
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2].partition("\n##")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.S)


def bash(script, kubeconfig, cwd):
    env = {**os.environ, "PATH": installed_path(), "KUBECONFIG": str(kubeconfig)}
    return subprocess.run(["bash", "-e", "-c", script], env=env, cwd=cwd, capture_output=True, text=True)


def test_the_recipe_for_previews(hub, order, kubeconfig, tmp_path):
    names = [m.unique("preview") for _ in range(3)]
    plain, protected, needed = (order.create(hub, m.namespace(name, labels={"env": "preview"})) for name in names)
    hub.api.create(m.pvc("disk", names[0]))
    shared = order.create(hub, m.configmap("shared", names[2]))
    safe = order.create(hub, m.configmap("safe", names[1], annotations=PROTECT, depends_on=f"{names[2]}/cm/shared"))
    (script,) = recipes("guides/clean-up-previews.md", "On a schedule")

    assert "Nothing to delete" in bash(script, kubeconfig(), tmp_path).stdout
    created = datetime.fromisoformat(needed["metadata"]["creationTimestamp"])
    wait_for(lambda: (datetime.now(UTC) - created).total_seconds() > 1, "the previews to age")
    run = bash(script.replace("3d", "1s"), kubeconfig(), tmp_path)

    assert run.returncode == 0, run.stdout + run.stderr
    *_, first, second, third, undo = run.stdout.splitlines()
    assert "unwind restore" in undo
    ending = dict(line.split(":")[0].split()[::-1] for line in (first, second, third))
    assert [ending[f"namespace/{name}"] for name in names] == ["deleted", "refused", "refused"]
    assert hub.api.find(plain) is None
    order.assert_untouched(protected, safe, needed, shared)


def test_the_recipe_for_review(hub, ns, unwind, writes, kubeconfig, tmp_path):
    obj = m.configmap("old", ns)
    (tmp_path / "retired").mkdir()
    (tmp_path / "retired" / "old.yaml").write_text(yaml.safe_dump(obj))
    review, apply = recipes("reference/cli.md", "Review a deletion in a pull request")
    hub.api.create(obj)
    assert bash(review, kubeconfig(), tmp_path).returncode == 0
    assert f"{ns}/configmap/old" in (tmp_path / "plan.txt").read_text()

    # Another object under the same name is not the one that was reviewed.
    hub.api.delete(obj)
    hub.api.create(obj)
    stale = bash(apply, kubeconfig(), tmp_path)
    assert (stale.returncode, "no longer" in stale.stdout) == (3, True)
    unwind("delete", f"{ns}/cm/old", "--digest", "", "--yes", expect=2)
    assert writes() == []

    assert bash(review + apply, kubeconfig(), tmp_path).returncode == 0
    assert hub.api.find(obj) is None


def test_a_large_sweep_has_a_short_log_and_a_result_for_each_target(hub, ns, unwind):
    hub.api.create_all([m.configmap(f"c{n}", ns, annotations=PROTECT if n == 7 else None) for n in range(120)])
    done = unwind("delete", "-n", ns, "cm", "--all", "--keep-going", "--yes", "-o", "json", expect=4)
    results = [(each["result"], each.get("reason")) for each in done.json()["targets"]]
    assert results == [("deleted", None)] * 119 + [("refused", "Protected")]
    assert len(done.stderr.splitlines()) < 120 + 30


def test_submit_carries_a_sweep(hub, ns, unwind, daemon):
    daemon()
    objects = [m.configmap("safe", ns, annotations=PROTECT), m.role("a;b", ns), m.configmap("other", ns)]
    hub.api.create_all(objects)
    command = ("delete", "-n", ns, "cm,role", "--field-selector", "metadata.name!=other", "--submit", "--yes")
    assert "kubectl wait" in unwind(*command, "--wait", expect=2).stderr
    name = unwind(*command, "--keep-going", "-o", "json", expect=4).json()["teardown"]
    wait_phase(hub, teardown(name=name), "Completed")
    assert [bool(hub.api.find(obj)) for obj in objects] == [True, False, True]
