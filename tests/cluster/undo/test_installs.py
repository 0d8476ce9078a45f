"""Whole installs of real operators, and a Helm release, come back as they were."""

import pytest

from tests.support import installs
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
