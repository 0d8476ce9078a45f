"""What a TeardownRequest is told to do works, and is within its rights."""

import re

import yaml

from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.support.cluster import create_namespace
from tests.support.daemon import wait_phase
from tests.support.remedies import remedy_for


def told(advice, status, reason):
    [message] = {each["message"] for each in status["conditions"] if each["reason"] == reason}
    advice.met.add(reason)
    return message


@remedy_for(Reason.OUTSIDE, Reason.NOT_SAVED)
def test_a_request_is_told_what_works(hub, ns, tenant, daemon, advice, unwind, kubeconfig):
    daemon()
    elsewhere = create_namespace(hub)

    # An owned-by within the namespace is no reason to refuse.
    inside = [m.configmap("owner", ns), m.configmap("part", ns, annotations={"unwind.dev/owned-by": "cm/owner"})]
    hub.api.create_all(inside)
    tenant.outcome("Completed", "cm/owner")
    assert not any(map(hub.api.find, inside))

    owners = {"unwind.dev/owned-by": f"cm/shared, {elsewhere}/cm/other"}
    shared, _ = hub.api.create_all([m.configmap("shared", ns), m.configmap("both", ns, annotations=owners)])
    advice.follow(told(advice, tenant.outcome("Blocked", "cm/shared"), Reason.OUTSIDE).partition("; ask ")[2])
    assert not hub.api.find(shared)

    tenant.grant("narrow", ["get", "delete"], ["configmaps"])
    needed, _ = hub.api.create_all([m.configmap("db", ns), m.configmap("app", ns, depends_on="cm/db")])
    command = ("delete", "-n", ns, "cm/db", "--submit", "--service-account", "narrow", "--yes")
    assert "--ignore-dependent" not in unwind(*command, kubeconfig=kubeconfig(hub, user="alice"), expect=3).output
    request = tenant.request("cm/db", account="narrow")
    for reason in (Reason.DEPENDENT, Reason.NOT_SAVED):
        status = wait_phase(hub, request, "Blocked")
        setting = re.search(r"(?:spec\.|set )(\w+: \w+)", told(advice, status, reason))[1]
        tenant.alice.patch(request, {"spec": yaml.safe_load(setting)})
    wait_phase(hub, request, "Completed")
    assert not hub.api.find(needed)
