"""Each workload by each tool, with the order judged from the API server's own events."""

import contextlib
import json
import re
import shutil
import statistics
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from orchestrator.sandbox.binaries import binary
from tests.benchmarks.bench import Bench, header, row
from tests.benchmarks.workloads import FINALIZER, WORKLOADS
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.sandbox.controller import Controller, clears_finalizer, terminating

TOOLS = ("floor", "unwind", "unwind-f", "baseline", "kapp", "kapp-default", "helm", "kubectl")

# A tool that takes longer is stopped, and not run on that workload again.
_LIMIT = 60
_KAPP_TUNING = (
    "--apply-concurrency=32",
    "--wait-concurrency=32",
    "--apply-check-interval=50ms",
    "--wait-check-interval=50ms",
)
_WRITES = re.compile(
    r'^apiserver_request_total\{.*resource="configmaps".*verb="(?:DELETE|PATCH|PUT|APPLY)".*\} (\S+)', re.M
)


@dataclass(frozen=True)
class Trial:
    seconds: float
    span: float  # from the first object's start to the last one's end; only with finalizers
    path: float  # the critical path, by how long each object really took from its start to its end
    writes: float
    ordered: bool


def run(options):
    needs = {"baseline": options.baseline, "kapp": shutil.which("kapp"), "kapp-default": shutil.which("kapp")}
    tools = [tool for tool in options.tools if needs.get(tool, True)]
    header(
        "Workload",
        "Tool",
        "Seconds",
        "To the floor",
        "To the critical path: nominal, measured",
        "Writes an object",
        "Order",
    )
    for name in options.workloads:
        workload, trials = WORKLOADS[name], {tool: [] for tool in tools}
        with Bench() as bench:
            # In turns, so that a slow minute hits every tool alike.
            for _ in range(options.runs):
                for tool in (tool for tool in tools if None not in trials[tool]):
                    trials[tool].append(_trial(bench, workload, tool, options.baseline))
        for tool in tools:
            row(name, tool, *_cells(workload, trials[tool], trials.get("floor")))


def _cells(workload, trials, floor):
    if None in trials:
        return f"over {_LIMIT}", "", "", "", ""

    def median(field, of=trials):
        return statistics.median(getattr(trial, field) for trial in of)

    ordered, slow = all(trial.ordered for trial in trials), bool(workload.delays)
    nominal = slow and workload.critical_path(workload.delays)
    return (
        f"{median('seconds'):.2f}",
        f"{median('seconds') / median('seconds', floor):.2f}" if floor and not slow else "",
        f"{median('span') / nominal:.2f}, {median('span') / median('path'):.2f}" if slow and ordered else "",
        "" if slow else f"{median('writes') / len(workload.needs):.2f}",
        "kept" if ordered else "broken",
    )


def _trial(bench, workload, tool, baseline):
    api, namespace = bench.hub.api, create_namespace(bench.hub)
    command, stdin = _install(bench, workload, tool, namespace, baseline)
    with contextlib.ExitStack() as stack:
        since, writes, events = str(api.revision()), _writes(api), []

        def follow():
            with contextlib.closing(api.watch("v1", "ConfigMap", namespace, since=since)) as watch:
                stack.callback(watch.close)
                for kind, obj in watch:
                    if kind == "DELETED" or terminating(obj):
                        events.append((time.perf_counter(), kind, obj["metadata"]["name"]))

        # Where no times are needed the events are read afterwards, so that judging takes no CPU from the tool.
        judge = threading.Thread(target=follow, daemon=True)
        if workload.delays:
            clear = clears_finalizer(api, FINALIZER, lambda obj: workload.delays[obj["metadata"]["name"]])
            stack.enter_context(Controller(api, "v1", "ConfigMap", clear, namespace))
            judge.start()
        seconds = bench.time(*command, stdin=stdin, limit=_LIMIT)
        if seconds is None:
            api.request("DELETE", f"/api/v1/namespaces/{namespace}/configmaps?labelSelector=bench")
            wait_for(lambda: not api.list("v1", "ConfigMap", namespace, "bench"), "the rest to go")
            return None
        if not workload.delays:
            judge.start()
        wait_for(lambda: sum(kind == "DELETED" for _, kind, _ in events) >= len(workload.needs), "every event")
        started, gone = {name: at for at, _, name in reversed(events)}, {name: at for at, _, name in events}
        path = workload.critical_path({name: gone[name] - started[name] for name in gone})
        return Trial(seconds, events[-1][0] - events[0][0], path, _writes(api) - writes, _is_ordered(workload, events))


def _install(bench, workload, tool, namespace, baseline):
    """Create the objects in the way that the tool expects. Returns its command and standard input."""
    hub, objects = bench.hub, workload.manifests(namespace, for_kapp=tool.startswith("kapp"))
    chart = bench.folder / namespace
    (chart / "templates").mkdir(parents=True)
    (file := chart / "templates" / "all.yaml").write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
    if tool == "helm":
        (chart / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "bench", "version": "1.0.0"}))
        bench.time(binary("helm"), "install", "bench", chart, "-n", namespace)
        return (binary("helm"), "uninstall", "bench", "-n", namespace, "--wait"), b""
    if tool.startswith("kapp"):
        bench.time("kapp", "deploy", "-a", "bench", "-n", namespace, "-f", file, "--yes", *_KAPP_TUNING)
        tuning = _KAPP_TUNING if tool == "kapp" else ()
        return ("kapp", "delete", "-a", "bench", "-n", namespace, "--yes", *tuning), b""
    hub.api.create_all(objects)
    if tool == "floor":
        told = {"url": f"{hub.url}/api/v1/namespaces/{namespace}/configmaps", "names": list(workload.needs)}
        told |= {"token": hub.tokens["admin"], "authority": hub.authority.certificate}
        return (sys.executable, Path(__file__).with_name("floor.py")), json.dumps(told).encode()
    if tool == "kubectl":
        return (binary("kubectl"), "delete", "-f", file), b""
    targets = ("-f", file) if tool == "unwind-f" else ("-n", namespace, "configmaps", "-l", "bench")
    return (*bench.versions(baseline)[tool.removesuffix("-f")], "delete", *targets, "--yes"), b""


def _writes(api):
    return sum(map(float, _WRITES.findall(api.request("GET", "/metrics")["text"])))


def _is_ordered(workload, events):
    started, gone = {}, {}
    for position, (_, kind, name) in enumerate(events):
        started.setdefault(name, position)
        if kind == "DELETED":
            gone[name] = position
    return all(gone[name] < started[other] for name, needed in workload.needs.items() for other in needed)
