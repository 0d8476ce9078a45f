"""The plans of three real installs, as a user sees them. `UNWIND_UPDATE_GOLDEN=1` rewrites the files in `golden/`."""

import os
import re
from pathlib import Path

import pytest

from tests.support import installs, wait_for
from tests.support.cluster import create_namespace

GOLDEN = Path(__file__).with_name("golden")
# What differs from one cluster to the next.
VARYING = {r"127\.0\.0\.1:\d+": "SERVER", r"Digest: \w{16}": "Digest: DIGEST", r"pvc-\w+": "pvc-NAME"}


@pytest.fixture(params=["postgres", "strimzi", "longhorn"])
def install(request, hub, ecosystem, controller):
    name = request.param
    if name == "longhorn":
        return name, installs.longhorn(hub, ecosystem, controller)
    namespace = create_namespace(hub, name)
    if name == "strimzi":
        return name, installs.strimzi(hub, ecosystem, namespace, controller)
    return name, installs.zalando_postgres(hub, ecosystem, namespace)


def has_settled(hub, namespace):
    """Whether the controllers have made all that the plan will count."""

    def count(api_version, *kinds):
        return sum(len(hub.api.list(api_version, kind, namespace)) for kind in kinds)

    replicas = sum(each["spec"]["replicas"] for each in hub.api.list("apps/v1", "Deployment", namespace))
    return (
        count("v1", "Pod") == replicas + count("apps/v1", "DaemonSet")
        and count("v1", "Service") == count("v1", "Endpoints") == count("discovery.k8s.io/v1", "EndpointSlice")
        and count("apps/v1", "DaemonSet", "StatefulSet") == count("apps/v1", "ControllerRevision")
    )


def test_the_plan_of_a_whole_install(hub, install, unwind):
    name, install = install
    wait_for(lambda: has_settled(hub, install.operator["metadata"]["namespace"]), "the controllers")
    cases = (("refused", 80, 3, ()), ("accepted", 120, 0, ("--with-dependents", "--delete-data")))
    for case, width, code, flags in cases:
        text = unwind("plan", "-f", "-", *flags, stdin=install.text, env={"COLUMNS": str(width)}, expect=code).stdout
        lines = text.splitlines()
        assert len(lines) <= 38
        assert max(map(len, lines)) <= width
        assert code or "Destroyed for good" in lines[-11:]
        for pattern, placeholder in VARYING.items():
            text = re.sub(pattern, placeholder, text)
        path = GOLDEN / f"{name}-{case}.txt"
        if os.environ.get("UNWIND_UPDATE_GOLDEN"):
            path.write_text(text)
        assert text == path.read_text()
