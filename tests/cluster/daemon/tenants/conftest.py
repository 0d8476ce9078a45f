"""A hub with the chart's objects for requests, and a namespace in which `alice` is an editor."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import API_VERSION, install_unwind, teardown, wait_phase
from tests.support.install import request_objects


class Tenant:
    """Its account `ci` has the `edit` role, as `alice` has."""

    def __init__(self, hub, namespace):
        self.hub, self.namespace, self.alice = hub, namespace, hub.client("alice")
        account = hub.api.apply(m.service_account("ci", namespace))
        for name, subject in (("alice", "alice"), ("ci", account)):
            binding = m.binding(m.role(name, namespace), subject)
            hub.api.apply(binding | {"roleRef": {"apiGroup": m.RBAC, "kind": "ClusterRole", "name": "edit"}})
        self.wait_allowed("alice", "create", group="unwind.dev", resource="teardownrequests")
        self.wait_allowed(self.user("ci"), "delete", resource="configmaps")

    def user(self, account):
        return f"system:serviceaccount:{self.namespace}:{account}"

    def grant(self, account, verbs, resources, names=None):
        role = m.role(m.unique(), self.namespace, verbs=verbs, resources=resources)
        role["rules"][0] |= {"resourceNames": names} if names else {}
        self.hub.api.apply(m.binding(self.hub.api.apply(role), self.user(account)))
        self.wait_allowed(self.user(account), verbs[0], resource=resources[0], name=names[0] if names else "")

    def wait_allowed(self, user, verb, **attributes):
        spec = {"user": user, "resourceAttributes": {"verb": verb, "namespace": self.namespace, **attributes}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.hub.api.request("POST", path, {"spec": spec})["status"]["allowed"], f"rights of {user}")

    def manifest(self, *targets, account="ci", **spec):
        spec = teardown(*targets, serviceAccountName=account, **spec)["spec"]
        return m.manifest(API_VERSION, "TeardownRequest", m.unique(), self.namespace, spec=spec)

    def request(self, *targets, **spec):
        return self.alice.create(self.manifest(*targets, **spec))

    def outcome(self, phase, *targets, **spec):
        """The status of a request once it has this phase. It is then deleted, to free its place."""
        request = self.request(*targets, **spec)
        status = wait_phase(self.hub, request, phase)
        self.alice.delete(request)
        return status

    def events(self):
        events = self.alice.list("v1", "Event", self.namespace)
        return json.dumps([event for event in events if event["source"].get("component") == "unwind"])


@pytest.fixture(scope="module")
def requests_enabled(hub):
    install_unwind(hub)
    made = [hub.api.apply(obj) for obj in request_objects()]
    return max(datetime.fromisoformat(obj["metadata"]["creationTimestamp"]) for obj in made)


@pytest.fixture
def tenant(hub, ns, requests_enabled):
    made = Tenant(hub, ns)
    wait_for(lambda: datetime.now(UTC) > requests_enabled + timedelta(seconds=3), "the policy to count as enforced")
    return made
