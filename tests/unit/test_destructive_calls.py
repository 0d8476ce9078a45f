"""Every destructive call is in one module."""

import ast
from pathlib import Path

import pytest

import orchestrator

ROOT = Path(orchestrator.__file__).parent


def destroys(node):
    """Whether code names a client's delete method, or sends a DELETE by hand. A `Writes` is the way to delete."""
    if isinstance(node, ast.Attribute):
        return node.attr in ("delete", "delete_collection") and not ast.unparse(node.value).endswith("writes")
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in ("send", "request"):
        return any(isinstance(each, ast.Constant) and each.value == "DELETE" for each in ast.walk(node))
    return False


def sets_finalizers(node):
    """Whether code builds a patch of metadata.finalizers."""
    if isinstance(node, ast.Dict):
        return any(isinstance(key, ast.Constant) and key.value == "finalizers" for key in node.keys)
    return isinstance(node, ast.Constant) and "/metadata/finalizers" in str(node.value)


def modules_where(test, *words):
    """`words` only spare the parsing of modules that have none of them."""
    # The sandbox plays the cluster's own controllers, and the demo plays a user.
    product = (path for path in ROOT.rglob("*.py") if {"sandbox", "demo"}.isdisjoint(path.relative_to(ROOT).parts))
    sources = {str(path.relative_to(ROOT)): path.read_text() for path in product}
    return {
        name
        for name, text in sources.items()
        if any(word in text for word in words) and any(map(test, ast.walk(ast.parse(text))))
    }


def test_only_the_writes_module_deletes():
    assert modules_where(destroys, ".delete", "DELETE") == {"engine/executor/writes.py", "kube/client.py"}


def test_only_abandon_removes_a_finalizer():
    # The Teardown controller sets and removes its own, and Argo CD's switch for not cascading is a finalizer.
    others = {"daemon/controllers/finalizer.py", "packs/ecosystem/argo.py"}
    assert modules_where(sets_finalizers, "finalizers") == {"engine/executor/writes.py", *others}
    callers = modules_where(lambda node: getattr(node, "attr", "") == "remove_finalizers", "remove_finalizers")
    assert callers == {"engine/executor/abandon.py"}


@pytest.mark.parametrize("code", ["hub.client.delete(api)", "partial(client.delete)", "c.request('DELETE', path)"])
def test_each_way_to_delete_is_noticed(code):
    assert any(map(destroys, ast.walk(ast.parse(code))))
