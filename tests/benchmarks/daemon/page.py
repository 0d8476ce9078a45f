"""The web page in Chromium: how soon a Teardown of 10,000 objects can be used, and what 20 open tabs cost."""

import time
from itertools import cycle, islice

from tests.benchmarks.bench import Bench, header, row, share_of_a_core
from tests.benchmarks.workloads import WORKLOADS
from tests.support.browser import chromium
from tests.support.cluster import create_namespace
from tests.support.daemon import install_unwind, teardown, wait_phase

_TABS, _SECONDS = 20, 10
_PLAN, _GRAPH = "teardown=large", "teardown=large&tab=graph"


def run(options):
    header("Measure", "Result")
    with Bench() as bench, chromium() as browser:
        hub = bench.hub
        install_unwind(hub)
        create_namespace(hub, "unwind-system")
        hub.api.create_all(WORKLOADS["large"].manifests(create_namespace(hub, "large")))
        daemon, context = bench.daemon(guard="Off"), browser.new_context()
        request = hub.api.create(teardown("namespace/large", name="large", approval="Manual"))
        wait_phase(hub, request, "AwaitingApproval")

        def open_tab(place, ready="[data-freshness=Live]"):
            tab, began = context.new_page(), time.perf_counter()
            tab.goto(f"{daemon.url}/#token={hub.tokens['admin']}&{place}")
            tab.locator(ready).first.wait_for()
            return time.perf_counter() - began

        row("opening its plan", f"{open_tab(_PLAN, '#approval code'):.2f} s")
        row("then opening its graph", f"{open_tab(_GRAPH, '.box'):.2f} s")
        for place in islice(cycle(("", "view=teardowns", _PLAN, _GRAPH)), _TABS - 2):
            open_tab(place)
        row(f"the daemon's share of a core, with {_TABS} tabs", f"{share_of_a_core(daemon, _SECONDS):.1%}")
        assert [tab.get_by_role("status").inner_text() for tab in context.pages] == ["Live"] * _TABS
