"""Fixtures on the cluster that `python -m tests.e2e` names. No other kubeconfig is ever read."""

import contextlib
import os

import pytest

from tests.e2e.cluster import TIMEOUT, Cluster
from tests.e2e.node_shell import NodeShell
from tests.e2e.release import HOME, Release
from tests.support import manifests as m


@pytest.fixture(scope="session")
def cluster():
    if not (kubeconfig := os.environ.get("UNWIND_E2E_KUBECONFIG")):
        pytest.skip("run `make e2e`")
    cluster = Cluster(kubeconfig, os.environ["UNWIND_E2E_IMAGE"])
    if cluster.get(f"namespace/{HOME}"):
        pytest.exit(f"This cluster has the Namespace {HOME}. The tests would replace its daemon, so use a new cluster.")
    with cluster.kubectl, cluster.unwind:
        yield cluster


@contextlib.contextmanager
def new_namespace(cluster, name, **options):
    cluster.create(m.namespace(name, **options))
    try:
        cluster.wait("create", "-n", name, "serviceaccount/default")
        yield name
    finally:
        # pytest shows this only for a test that failed.
        print(cluster.kubectl("events", "-n", name).output)
        cluster.kubectl("delete", "namespace", name, "--wait=false", expect=None)


@pytest.fixture
def ns(cluster):
    with new_namespace(cluster, m.unique("e2e")) as name:
        yield name


@pytest.fixture(scope="session")
def node(cluster):
    with new_namespace(cluster, m.unique("e2e-node")) as name:
        yield NodeShell(cluster, name)


@pytest.fixture(scope="session")
def _home(cluster):
    with new_namespace(cluster, HOME, labels={"pod-security.kubernetes.io/enforce": "restricted"}):
        yield
        Release(cluster).uninstall()
        cluster.kubectl("delete", "teardowns,remnants", "--all", TIMEOUT, expect=None)


@pytest.fixture
def release(cluster, _home):
    yield Release(cluster)
    print(cluster.kubectl("logs", "-n", HOME, "-l", "app.kubernetes.io/name=unwind", "--tail=60", expect=None).output)
