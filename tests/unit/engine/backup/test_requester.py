"""Who the API server says that the caller is."""

import pytest

from orchestrator.engine.backup.requester import who_am_i
from orchestrator.kube.errors import ApiError


class Server:
    def __init__(self, version):
        self._version = f"authentication.k8s.io/{version}"

    async def request(self, _, path, body):
        if (path, body["apiVersion"]) != (f"/apis/{self._version}/selfsubjectreviews", self._version):
            raise ApiError(404, "NotFound", "the server could not find the requested resource")
        return {"status": {"userInfo": {"username": "alice"}}}


@pytest.mark.parametrize(("served", "name"), [("v1", "alice"), ("v1beta1", "alice"), ("none", "unknown")])
async def test_the_review_is_asked_in_the_version_that_is_served(served, name):
    assert await who_am_i(Server(served)) == name
