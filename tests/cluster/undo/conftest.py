import pytest


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """The folder in which this test's runs are kept."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "unwind" / "runs"
