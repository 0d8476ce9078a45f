"""An operator, its CRD, a resource and its credentials, deleted together: how often does that get stuck?

The operator is a real kopf process on its ServiceAccount's token. It dies with its Pod, and takes 2 s to clean up.
"""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import yaml

from orchestrator.sandbox.binaries import binary
from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.operator_stack import OperatorStack
from tests.support.running_operator import RunningOperator, install

_TRIALS = 10
_PATIENCE = 30
_TOOLS = (
    "kubectl delete namespace",
    "kubectl delete -f",
    "helm uninstall",
    "unwind delete namespace",
    "unwind delete -f",
)


def run(_):
    header("Command", f"Stuck or leaked, of {_TRIALS}")
    for tool in _TOOLS:
        # Side by side, each in its own Namespace and API group. The operators print their logs as they end.
        with contextlib.redirect_stdout(None), Bench() as bench, ThreadPoolExecutor(_TRIALS) as pool:
            trials = [_set_up(bench, tool) for _ in range(_TRIALS)]
            stuck = sum(pool.map(lambda trial: _is_stuck(bench, *trial), trials))
        row(f"`{tool}`", stuck)


def _set_up(bench, tool):
    hub, ns = bench.hub, create_namespace(bench.hub)
    stack = OperatorStack(ns, f"{m.unique()}.example.com")
    (file := bench.folder / f"{ns}.yaml").write_text(yaml.safe_dump_all([stack.crd, *stack.operator, stack.widget()]))
    if tool.startswith("helm"):
        release = ("widgets", stack.write_chart(bench.folder / ns), "-n", ns)
        bench.time(binary("helm"), "install", *release)
        bench.time(binary("helm"), "upgrade", *release, "--set", "widget=true")
    else:
        install(hub, stack)
        hub.api.apply(stack.widget())
    operator = bench.enter_context(RunningOperator(hub, stack, cleanup_seconds=2))
    widget = operator.adopted(stack.widget())
    program, *words = tool.split()
    last = {"namespace": [ns], "-f": [file], "uninstall": ["widgets", "-n", ns]}[words[-1]]
    consent = ("--destroy", f"widgets.{stack.group}", "--yes")
    command = [*UNWIND, *words, *last, *consent] if program == "unwind" else [binary(program), *words, *last]
    return command, operator, widget


def _is_stuck(bench, command, operator, widget):
    seconds = bench.time(*command, limit=_PATIENCE, check=False)
    try:
        wait_for(lambda: not bench.hub.api.find(widget), timeout=_PATIENCE - (seconds or _PATIENCE))
    except TimeoutError:
        return True
    return seconds is None or bool(operator.resources)
