import pytest


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """The folder in which this test's runs are kept. The test has a backup key of its own, too."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("UNWIND_BACKUP_KEY", raising=False)
    return tmp_path / "state" / "unwind" / "runs"


@pytest.fixture
def key_file(tmp_path):
    return tmp_path / "config" / "unwind" / "backup.key"
