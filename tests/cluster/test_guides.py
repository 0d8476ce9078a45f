"""Each `console` block of the README and the guides runs in a shell, and prints what the page shows.

UNWIND_UPDATE_GOLDEN=1 writes the real output into the pages. An `sh` block shows no output, and runs here unless it
needs a terminal, a container image or a second cluster.
"""

import os
import subprocess

import pytest

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.support import manifests as m
from tests.support import manual, wait_for
from tests.support.charts import hook, with_claim_template, write_chart
from tests.support.cluster import create_namespace, install_crds
from tests.support.commands import installed_path
from tests.support.daemon import install_unwind
from tests.support.operator_stack import OperatorStack
from tests.support.paths import ROOT
from tests.support.running_operator import RunningOperator, install

_END = "--- end of output ---\n"


@pytest.fixture
def shell(hub, tmp_path):
    """Runs a script in an empty folder, with the programs and the kubeconfig that the guides assume."""
    install_unwind(hub)
    for program in ("kubectl", "helm"):
        (tmp_path / program).symlink_to(binary(program))
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    contexts = dict.fromkeys(("staging", "new"), hub.context("unwind"))
    environment = os.environ | {
        "PATH": os.pathsep.join((str(tmp_path), installed_path())),
        "KUBECONFIG": str(write_kubeconfig(tmp_path / "kubeconfig", contexts)),
        "XDG_STATE_HOME": str(tmp_path / "state"),
        "PYTHONUNBUFFERED": "1",
        "TZ": "UTC",
    }

    def run(script):
        command = ["bash", "-c", f"exec 2>&1 </dev/null\n{script}"]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    return run


@pytest.fixture
def run_block(shell):
    """Runs the one `sh` block of a guide that has this text, and returns what it prints. Each line must succeed."""

    def run(guide, text, before="set -eo pipefail", **placeholders):
        [block] = [each for each in manual.blocks((manual.GUIDES / guide).read_text(), "sh") if text in each]
        for placeholder, value in placeholders.items():
            block = block.replace(placeholder, value)
        done = shell(f"{before}\n{block}")
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


@pytest.fixture
def follow(shell, tmp_path):
    """Types a page's `console` commands into one shell, in a folder that has the page's files."""

    def run(page):
        text = page.read_text()
        for name, content in manual.files(text).items():
            (tmp_path / name).write_text(content)
        examples = manual.examples(text)
        script = "".join(f"{each.command}\ncode=$?; printf %s '{_END}'; (exit $code)\n" for each in examples)
        outputs = manual.without_progress(shell(script).stdout).split(_END)[:-1]
        if os.environ.get("UNWIND_UPDATE_GOLDEN"):
            page.write_text(manual.with_outputs(page.read_text(), outputs))
        assert len(outputs) == len(examples) > 0
        assert manual.with_outputs(text, outputs) == page.read_text()

    return run


def wait_ready(plane, workload):
    wait_for(lambda: plane.api.get(workload).get("status", {}).get("readyReplicas"), "the workload to be ready")


@pytest.fixture
def driver(hub, storage):
    return storage(hub)


@pytest.fixture
def application(hub, driver):
    """Creates a Namespace whose Deployment `web` mounts the claim `orders`, and returns that claim's volume.

    A Namespace that a test leaves takes 5 s to go, so such tests each have their own name.
    """

    def create(namespace):
        create_namespace(hub, namespace)
        claim = driver.claim("orders", namespace, b"rows")
        mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": "orders"}}]
        web = m.deployment("web", namespace, pod_spec={"volumes": mounts})
        hub.api.create_all([web, m.service("web", namespace, app="web")])
        wait_ready(hub, web)
        return driver.volume(claim)

    return create


def test_the_readme(hub, driver, application, follow):
    volume = application("shop")
    follow(ROOT / "README.md")
    assert hub.api.find(m.namespace("shop")) is None
    assert driver.read(volume) == b"rows"


def test_delete_a_namespace(hub, driver, application, follow):
    volume = application("shop")
    follow(manual.GUIDES / "delete-a-namespace.md")
    assert hub.api.find(m.namespace("shop")) is None
    assert driver.read(volume) is None


def test_get_something_back(driver, application, follow, run_block):
    application("billing")
    follow(manual.GUIDES / "get-something-back.md")
    assert driver.read(driver.volume(m.pvc("orders", "billing"))) == b"rows"
    assert run_block("get-something-back.md", "unwind purge").count("The trash is empty.") == 2


def test_protect_data(hub, driver, application, follow, run_block):
    volume = application("payments")
    run_block("protect-data.md", "deploy/crds")
    follow(manual.GUIDES / "protect-data.md")
    claim = m.pvc("orders", "payments")
    assert hub.api.find(claim) is None
    assert driver.read(volume) == b"rows"

    [remnant] = [each for each in hub.api.list("unwind.dev/v1alpha1", "Remnant") if "payments" in str(each["spec"])]
    run_block("get-something-back.md", "unwind remnants", NAME=remnant["metadata"]["name"])
    assert hub.api.get(claim)["spec"]["volumeName"] == volume["metadata"]["name"]
    assert hub.api.find(remnant) is None


def test_destroy_a_cluster(hub, driver, application, follow, run_block):
    volume = application("retail")
    follow(manual.GUIDES / "destroy-a-cluster.md")
    assert driver.read(volume) is None
    assert hub.api.find(driver.deployment)
    printed = run_block("destroy-a-cluster.md", "terraform", before='terraform() { echo "terraform $1"; }')
    assert printed.endswith("terraform destroy\n")


def test_uninstall(hub, driver, helm, follow, run_block, tmp_path):
    create_namespace(hub, "db")
    database = with_claim_template(m.statefulset("pg", "db"), storageClassName=driver.storage_class())
    check = hook(m.configmap("check", "db"), "test")
    helm("install", "pg", write_chart(tmp_path / "chart", database, m.service("pg", "db", app="pg"), check), "-n", "db")
    assert "configmap/check created (server dry run)" in run_block("uninstall.md", "helm get hooks")
    wait_ready(hub, database)
    stack = OperatorStack(create_namespace(hub, "widgets"), "acme.example.com")
    helm("install", "widgets", stack.write_chart(tmp_path / "widgets"), "-n", "widgets")
    install_crds(hub, stack.crd)
    with RunningOperator(hub, stack):
        widget = hub.api.apply(stack.widget("blue"))
        wait_for(lambda: hub.api.get(widget)["metadata"].get("finalizers"), "the operator's finalizer")
        follow(manual.GUIDES / "uninstall.md")
    assert helm("list", "-A", "-q").stdout.split() == []
    assert hub.api.find(stack.crd) is None


def test_free_what_is_stuck(hub, follow, run_block):
    stack = OperatorStack(create_namespace(hub, "analytics"), "acme.example.com")
    install(hub, stack)
    widget = hub.api.apply(stack.widget("blue", finalizers=[stack.finalizer]))
    # As `kubectl delete namespace` does, this takes the operator before it has cleared its finalizer.
    hub.api.delete(m.namespace("analytics"))
    wait_for(lambda: "deletionTimestamp" in hub.api.get(widget)["metadata"], "the Widget to be terminating")
    wait_for(lambda: "SomeFinalizersRemain" in str(hub.api.get(m.namespace("analytics"))), "the rest to go")
    # With findings, `doctor` exits 1.
    printed = run_block("free-what-is-stuck.md", "unwind doctor", before='unwind() { ! command unwind "$@"; }')
    assert printed.count(f"the controller that clears {stack.finalizer}") == 2
    follow(manual.GUIDES / "free-what-is-stuck.md")
    assert hub.api.find(widget) is None


def test_clean_up_previews(hub, follow, run_block):
    create_namespace(hub, "preview-42", labels={"env": "preview"})
    follow(manual.GUIDES / "clean-up-previews.md")
    assert hub.api.find(m.namespace("preview-42"))
    assert "Nothing to delete" in run_block("clean-up-previews.md", "$PR", before="PR=41")


def test_run_the_daemon(hub, driver, application, daemon, kubectl, follow):
    volume = application("store")
    key = hub.api.create(m.secret("signing-key", "store", annotations={"unwind.dev/policy": "Protect"}))
    daemon(guard="Enforce")
    wait_for(lambda: "unwind.dev/held" in hub.api.get(key)["metadata"].get("labels", {}), "the guard's label")
    attempt = ("delete", "-n", "store", "secret/signing-key", "--dry-run=server")
    wait_for(lambda: kubectl(*attempt, expect=None).code, "the guard's policy")
    follow(manual.GUIDES / "run-the-daemon.md")
    assert hub.api.find(key)
    assert driver.read(volume) is None
