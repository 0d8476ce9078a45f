"""Unwind installed outside the checkout. Its dependencies come from this environment, so nothing is fetched."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from orchestrator.sandbox.binaries import binary
from tests.support import manifests as m
from tests.support.commands import Runner
from tests.support.paths import ROOT


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture
def source(tmp_path):
    """Only what the Dockerfile copies, so that this also shows it to be enough."""
    folder = tmp_path / "source"
    folder.mkdir()
    allowed = (ROOT / ".dockerignore").read_text().split()
    for line in re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE):
        for name in line.split():
            assert f"!{name}" in allowed
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, folder)
    return folder


def wheel(source):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    return next((source / "dist").glob("unwind-*-py3-none-any.whl"))


def git_url(source):
    shutil.copy(ROOT / ".gitignore", source)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_is_whole_and_deletes_in_order(package, source, tmp_path, hub, ns, order, kubeconfig):
    target = tmp_path / "installed"
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--disable-pip-version-check")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", target, package(source), cwd=tmp_path)
    installed = files_in(target / "orchestrator")
    assert installed == files_in(source / "orchestrator")
    assert {Path("packs/builtin/crossplane.yaml"), Path("daemon/api/page/index.html")} <= installed

    env = {"PYTHONPATH": str(target), "PATH": f"{target / 'bin'}{os.pathsep}{os.defpath}"}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}
    for command in ([target / "bin" / "unwind"], [binary("kubectl"), "unwind"]):
        name = m.unique()
        db = order.create(hub, m.configmap(f"db-{name}", ns))
        app = order.create(hub, m.configmap(f"app-{name}", ns, depends_on=f"cm/db-{name}"))
        arguments = ("delete", "-n", ns, f"cm/db-{name}", "--with-dependents", "--yes")
        Runner(command, kubeconfig)(*arguments, env=env, cwd=tmp_path)
        order.assert_order(app, db)
    # Python leaves its compiled files beside the modules that it ran.
    assert list((target / "orchestrator" / "engine" / "executor" / "__pycache__").glob("writes.*"))


def test_whatever_is_imported_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["sandbox"]]
    declared = {re.match(r"[\w-]+", each)[0] for each in wanted}
    nodes = [node for path in (ROOT / "orchestrator").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    outside = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"orchestrator"}
    distributions = packages_distributions()
    assert {distributions[name][0].lower().replace("_", "-") for name in outside} <= declared
