import pytest

from tests.support.kubeconfigs import kubeconfig


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [
        *((entry, True) for entry in ("*", "other.invalid, *", "*.corp.invalid", ".corp.invalid", "CORP.invalid")),
        ("*.corp.invalid:6443", True),
        *((entry, False) for entry in ("", ",", "*.corp.invalid:443", "*.api.corp.invalid", "orp.invalid", "::/0")),
    ],
)
async def test_no_proxy_is_read_as_client_go_reads_it(load, monkeypatch, no_proxy, direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:2")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert ((await load(kubeconfig(cluster={"server": "https://api.corp.invalid:6443"}))).proxy is None) is direct
