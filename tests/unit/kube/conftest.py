import os

import pytest

from orchestrator.kube.credentials import from_kubeconfig


@pytest.fixture(autouse=True)
def no_real_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("UNWIND_SERVICE_ACCOUNT_DIR", str(tmp_path))
    for name in list(os.environ):
        if name.startswith(("KUBE", "POD_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def load(tmp_path):
    async def load(content, context=None, **options):
        path = tmp_path / "config"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return await from_kubeconfig(str(path), context, **options)

    return load
