"""The manual stays true to the source."""

import re

from tests.support.paths import ROOT


def test_the_architecture_page_names_only_files_that_exist():
    paths = [path.as_posix() for top in ("orchestrator", "tests") for path in (ROOT / top).rglob("*.py")]
    named = set(re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text()))
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
