"""`make bench`, or `python -m tests.benchmarks NAME...`. docs/performance.md has the method and the figures."""

import argparse
import compileall
import os
import tempfile

import orchestrator
from orchestrator.cli.running import collect_garbage_rarely
from orchestrator.sandbox.binaries import cache_folder
from tests.benchmarks import doctor, doors, growth, speed, startup, stuck, undo, uninstall, waves
from tests.benchmarks.cli import busy, crowded, far, pods, specs, wide
from tests.benchmarks.daemon import capacity, churn, crowd, fleet, guarded, page, webhook

BENCHMARKS = {
    "startup": startup.run,
    "speed": speed.run,
    "growth": growth.run,
    "crowded": crowded.run,
    "busy": busy.run,
    "specs": specs.run,
    "pods": pods.run,
    "far": far.run,
    "stopping": far.run_stopping,
    "wide": wide.run,
    "doors": doors.run,
    "undo": undo.run,
    "waves": waves.run,
    "churn": churn.run,
    "uninstall": uninstall.run,
    "preview": uninstall.run_preview,
    "together": crowd.run_together,
    "expiry": crowd.run_expiry,
    "stuck": stuck.run,
    "doctor": doctor.run,
    "webhook": webhook.run,
    "fleet": fleet.run,
    "guarded": guarded.run,
    "takeover": guarded.run_takeover,
    "capacity": capacity.run,
    "page": page.run,
}

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(BENCHMARKS)}; default: all")
parser.add_argument("--runs", type=int, default=3, help="runs to take a median of")
parser.add_argument("--workloads", nargs="+", choices=speed.WORKLOADS, default=list(speed.WORKLOADS))
parser.add_argument("--tools", nargs="+", choices=speed.TOOLS, default=list(speed.TOOLS))
parser.add_argument("--objects", type=int, nargs="+", default=[50_000, 500_000, 1_000_000], help="for capacity")
parser.add_argument("--crds", type=int, default=600, help="for far")
parser.add_argument("--jobs", nargs="+", choices=far.JOBS, default=far.JOBS, help="for far")
parser.add_argument("--user", choices=("admin", "alice"), default="admin", help="for far; alice is not exempt from APF")
parser.add_argument("--baseline", metavar="PYTHON", help="a Python that has another version installed")
options = parser.parse_args()
if unknown := set(options.names) - BENCHMARKS.keys():
    parser.error(f"no benchmark is called {unknown.pop()}")

# For what is timed in this process, as the CLI and the daemon do.
collect_garbage_rarely()
# As pip does when it installs the package.
compileall.compile_dir(orchestrator.__path__[0], quiet=1)
with tempfile.TemporaryDirectory() as home:
    # kubectl and helm keep settings and caches in the home folder.
    os.environ |= {"UNWIND_SANDBOX_CACHE": str(cache_folder()), "HOME": home}
    os.environ |= {"XDG_STATE_HOME": home, "XDG_CONFIG_HOME": home}
    for name in options.names or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        BENCHMARKS[name](options)
