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


def test_only_the_writes_module_deletes():
    # The sandbox plays the cluster's own controllers, and the demo plays a user.
    product = (path for path in ROOT.rglob("*.py") if {"sandbox", "demo"}.isdisjoint(path.relative_to(ROOT).parts))
    sources = {str(path.relative_to(ROOT)): path.read_text() for path in product}
    found = {
        name
        for name, text in sources.items()
        if (".delete" in text or "DELETE" in text) and any(map(destroys, ast.walk(ast.parse(text))))
    }
    assert found == {"engine/executor/writes.py", "kube/client.py"}


@pytest.mark.parametrize("code", ["hub.client.delete(api)", "partial(client.delete)", "c.request('DELETE', path)"])
def test_each_way_to_delete_is_noticed(code):
    assert any(map(destroys, ast.walk(ast.parse(code))))
