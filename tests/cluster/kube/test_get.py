"""Reading one object needs the right to get it or the right to list it, whichever the account has."""

import pytest

from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError, KubeError
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.kube import Relay, connect

RBAC = "rbac.authorization.k8s.io"
ROLES = ApiType(RBAC, "v1", "Role", "roles")
# A field selector reads these characters as syntax.
NAME = r"a,b=c\d"


def grant(hub, ns, user, verb):
    rules = [{"apiGroups": [RBAC], "resources": ["roles"], "verbs": [verb]}]
    hub.api.create(m.manifest(f"{RBAC}/v1", "Role", verb, ns, rules=rules))
    binding = {"roleRef": {"kind": "Role", "name": verb}, "subjects": [{"kind": "User", "name": user}]}
    hub.api.create(m.manifest(f"{RBAC}/v1", "RoleBinding", verb, ns, **binding))
    wanted = {"verb": verb, "group": RBAC, "resource": "roles", "namespace": ns}
    review = {"spec": {"user": user, "resourceAttributes": wanted}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    wait_for(lambda: hub.api.request("POST", path, review)["status"]["allowed"], "the right to apply")


@pytest.mark.parametrize("list_first", [False, True])
async def test_either_right_is_enough(hub, ns, list_first):
    stored = hub.api.create(m.manifest(f"{RBAC}/v1", "Role", NAME, ns))
    for user, verb in (("alice", "get"), ("bob", "list")):
        grant(hub, ns, user, verb)
        async with Relay(hub) as relay, connect(hub, user, through=relay, list_first=list_first) as client:
            assert await client.get(ROLES, ns, NAME) == stored
            assert len(relay.requests) == (1 if list_first == (verb == "list") else 2)
            assert (await client.get(ROLES, ns, NAME, full=False))["metadata"] == stored["metadata"]
            assert await client.get(ROLES, ns, "absent") is None

    async with connect(hub, "carol", list_first=list_first) as client:
        with pytest.raises(ApiError, match="cannot list" if list_first else "cannot get"):
            await client.get(ROLES, ns, NAME)
    async with connect(hub, list_first=list_first) as client:
        with pytest.raises(ApiError, match="404"):
            await client.get(ApiType("none.example.com", "v1", "X", "xs"), ns, NAME)
        with pytest.raises(KubeError, match="not a valid namespace"):
            await client.get(ROLES, "", NAME)
