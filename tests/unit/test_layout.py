"""The source stays easy to find one's way in, and its map stays true."""

import re
from collections import Counter

from tests.support.paths import ROOT


def test_no_folder_has_more_than_twenty_modules():
    modules = Counter(path.parent for path in (ROOT / "orchestrator").rglob("*.py"))
    assert [folder for folder, count in modules.items() if count > 20] == []


def test_the_architecture_page_names_only_files_that_exist():
    paths = [path.as_posix() for top in ("orchestrator", "tests") for path in (ROOT / top).rglob("*.py")]
    named = set(re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text()))
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
