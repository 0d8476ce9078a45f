"""The manual stays true to the source. tests/cluster/test_guides.py runs its examples."""

import re
import runpy
import shlex
import tomllib

import pytest
import yaml

from orchestrator.cli.app import UNWIND
from orchestrator.cli.arguments import normalise, split_verb
from orchestrator.cli.parser import parse
from orchestrator.core.explain.causes import Why
from orchestrator.core.model.reasons import Reason
from tests.support import manual
from tests.support.paths import ROOT

each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def is_dead(link, folder):
    path, _, anchor = link.partition("#")
    if not (folder / path).exists():
        return True
    return bool(anchor) and anchor not in anchors(folder / path)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", manual.prose(page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ["docs/architecture.md", "orchestrator/README.md"])
def test_the_maps_of_the_source_name_only_files_that_exist(page):
    paths = [path.as_posix() for top in ("orchestrator", "tests") for path in (ROOT / top).rglob("*.py")]
    named = set(re.findall(r"`([\w/]+\.py)`", (ROOT / page).read_text()))
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


@each_page
def test_each_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", manual.prose(page.read_text()))
    links = [page.name + link if link.startswith("#") else link for link in links]
    assert [link for link in links if is_dead(link, page.parent)] == []


def test_the_source_and_the_chart_name_only_pages_that_exist():
    suffixes = (".py", ".yaml", ".tpl", ".txt", ".js", ".html", ".json")
    tops = ("orchestrator", "deploy", "config", "grafana", "tests")
    files = [path for top in tops for path in (ROOT / top).rglob("*") if path.suffix in suffixes]
    links = {link for path in files for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text())}
    assert links
    assert [link for link in links if is_dead(link, ROOT)] == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in ROOT.glob("docs/**/*.md") if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_parser_accepts_each_command_in_a_script():
    scripts = "".join(block for page in manual.PAGES for block in manual.blocks(page.read_text(), "sh"))
    commands = re.findall(r"^unwind ([^|&>#\n]*)", scripts, re.M)
    assert commands
    for words in map(shlex.split, commands):
        command, _, _ = split_verb(UNWIND, words)
        assert command.function, words
        parse(command, "unwind", normalise(UNWIND, words))


def test_each_reason_is_explained():
    page = (ROOT / "docs/reference/reasons.md").read_text()
    assert [reason for reason in (*Reason, *Why) if f"`{reason}`" not in page] == []


def test_generated_pages_are_current():
    expected = runpy.run_path(str(ROOT / "docs" / "generate.py"))["generated"]()
    assert {path: path.read_text() for path in expected} == expected, "run `make generate`"


def test_the_package_the_chart_and_the_changelog_have_one_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((ROOT / "deploy/helm/unwind/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version
    assert re.findall(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[0] == version


def test_an_example_may_differ_only_in_what_varies_between_runs():
    example = manual.Example("unwind", "Digest: 9f2c41d07ab3e655\n...\n2 objects deleted.\n")
    assert example.shows("Digest: 0123456789abcdef\nany line\n2 objects deleted.\n")
    assert not example.shows("Digest: 0123456789abcdef\n3 objects deleted.\n")
    assert not manual.Example("unwind", "").shows("error\n")
