import pytest

from tests.support.kube import Relay


@pytest.fixture(params=["HTTP/2", "HTTP/1.1"])
async def relay(request, hub):
    async with Relay(hub, http2=request.param == "HTTP/2") as relay:
        yield relay
