"""Deleting an operator's 1,200 objects while other things in the cluster keep changing."""

import threading
from contextlib import contextmanager
from itertools import count
from statistics import median

from tests.benchmarks.bench import Bench, header, row
from tests.support import manifests as m
from tests.support.cluster import create_namespace
from tests.support.operator_stack import OperatorStack
from tests.support.running_operator import install

_OBJECTS = 1200
_LIMIT = 40


def run(options):
    with Bench() as bench:
        api = bench.hub.api
        stack = OperatorStack(create_namespace(bench.hub), "busy.example.com")
        install(bench.hub, stack)

        def change_operator(number):
            rule = {"apiGroups": ["other.example.com"], "resources": [f"things{number}"], "verbs": ["update"]}
            labels = {"labels": {"revision": str(number)}}
            api.patch(stack.role, {"metadata": labels, "rules": [*stack.role["rules"], rule]})
            # It is paused, or eight rollouts a second would make this a benchmark of the controller manager.
            spec = {"paused": True, "template": {"metadata": labels}}
            api.patch(stack.deployment, {"metadata": labels, "spec": spec})

        def add_crd(_):
            api.create(m.crd(f"{m.unique()}.example.com", "Gadget"))

        def delete(command, changes):
            ns = create_namespace(bench.hub)
            widgets = [stack.widget(f"w{n}", ns, finalizers=[stack.finalizer]) for n in range(_OBJECTS)]
            api.create_all(widgets)
            with _repeating(changes):
                words = ("delete", "widgets", "--all", "-n", ns, "--yes", "--wait=false")
                return bench.time(*command, *words, limit=_LIMIT) or _LIMIT

        cases = {
            "nothing": {},
            "the operator's role and Deployment, 8 a second": {change_operator: 8},
            "a new CRD each second": {add_crd: 1},
            "both": {change_operator: 8, add_crd: 1},
        }
        header("Version", "What changes", f"Seconds, up to {_LIMIT}", "Ratio")
        for version, command in bench.versions(options.baseline).items():
            turns = [[delete(command, changes) for changes in cases.values()] for _ in range(options.runs)]
            medians = [median(seconds) for seconds in zip(*turns, strict=True)]
            for name, seconds in zip(cases, medians, strict=True):
                row(version, name, f"{seconds:.2f}", f"{seconds / medians[0]:.2f}")


@contextmanager
def _repeating(changes):
    """Calls each function as many times a second as `changes` says, with a rising number, until the block ends."""
    stop = threading.Event()

    def repeat(change, rate):
        for number in count():
            change(number)
            if stop.wait(1 / rate):
                return

    threads = [threading.Thread(target=repeat, args=item) for item in changes.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
