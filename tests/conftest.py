"""For every test: an environment that is not the user's, and no task left running."""

import asyncio
import inspect
import os
import tempfile
from pathlib import Path

import pytest

from orchestrator.sandbox.binaries import cache_folder

pytest.register_assert_rewrite("tests.support")

from tests.support.ecosystem import Ecosystem  # noqa: E402


def pytest_configure(config):
    # Not a fixture: a library may read KUBECONFIG or HOME when it is imported, during collection.
    patch = pytest.MonkeyPatch()
    home = tempfile.TemporaryDirectory(prefix="unwind-home-")
    config.add_cleanup(home.cleanup)
    config.add_cleanup(patch.undo)
    patch.setenv("UNWIND_SANDBOX_CACHE", str(cache_folder()))
    for name in list(os.environ):
        if name.startswith(("KUBE", "HELM_", "XDG_")) or name in ("FORCE_COLOR", "COLUMNS", "LINES"):
            patch.delenv(name)
    # With this set, each command that a test runs would compile the whole package again.
    patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    patch.setenv("HOME", home.name)
    patch.setenv("KUBECONFIG", str(Path(home.name) / "no-kubeconfig"))


@pytest.fixture(autouse=True)
def _check_async_tests(request):
    if inspect.iscoroutinefunction(request.function):
        request.getfixturevalue("_no_leaked_tasks")


@pytest.fixture
async def _no_leaked_tasks():
    before = asyncio.all_tasks()
    yield
    if leaked := asyncio.all_tasks() - before - {asyncio.current_task()}:
        # A task that was cancelled, or is closing a connection, needs a few turns of the loop to end.
        _, leaked = await asyncio.wait(leaked, timeout=0.5)
    assert not leaked, f"the test left tasks running: {leaked}"


@pytest.fixture(scope="session")
def ecosystem():
    if not (folder := os.environ.get("UNWIND_ECOSYSTEM")):
        pytest.skip("UNWIND_ECOSYSTEM does not name a folder of other projects' CRDs")
    return Ecosystem(Path(folder).absolute())
