"""Whole installs of real operators, and a Helm release, come back as they were."""

import pytest

from tests.support import installs
from tests.support import manifests as m
from tests.support.charts import write_chart
from tests.support.snapshots import Snapshot


@pytest.mark.parametrize("project", ["zalando_postgres", "strimzi", "longhorn"])
def test_a_whole_install_comes_back(project, hub, ns, ecosystem, controller, unwind):
    arguments = {"zalando_postgres": (ns,), "strimzi": (ns, controller), "longhorn": (controller,)}[project]
    install = getattr(installs, project)(hub, ecosystem, *arguments)
    before = Snapshot((hub, obj) for obj in (*install.manifests, install.data, *install.made))
    flags = ("--with-dependents", "--delete-data", "--yes", "-o", "json")

    deleted = unwind("delete", "-f", "-", *flags, stdin=install.text).json()
    assert len(before.missing()) >= len(install.manifests)
    restored = unwind("restore", deleted["run"], "--yes", "-o", "json", expect=4).json()

    assert restored["failed"] == []
    assert install.data["metadata"]["name"] in str([step for step in restored["steps"] if "destroyed" in step])
    before.assert_as_it_was()


def test_helm_lists_its_release_again(hub, ns, helm, unwind, tmp_path):
    objects = [m.deployment("web", ns), m.service("web", ns), m.secret("creds", ns, {"password": "hunter2"})]
    chart = write_chart(tmp_path / "web", *objects)
    for _ in range(2):
        helm("upgrade", "--install", "web", chart, "-n", ns)
    before = Snapshot((hub, obj) for obj in (*objects, *hub.api.list("v1", "Secret", ns, "owner=helm")))
    listed = helm("list", "-n", ns, "-o", "json").json()

    deleted = unwind("delete", "--helm-release", "web", "-n", ns, "--yes", "-o", "json").json()
    assert helm("list", "-n", ns, "-o", "json").json() == []
    unwind("restore", deleted["run"], "--yes")

    before.assert_as_it_was()
    assert helm("list", "-n", ns, "-o", "json").json() == listed
    helm("upgrade", "web", chart, "-n", ns)
