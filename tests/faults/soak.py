"""python -m tests.faults.soak --minutes 20: the daemon, with the guard on, must stay flat under churn."""

import argparse
import asyncio
import json
import re
import socket
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from orchestrator.sandbox.processes import ProcessGroup
from tests.faults.api import Api
from tests.faults.churn import Churn
from tests.faults.processes import PACKS
from tests.faults.site import DAEMON_NAMESPACE, TaskScope, start_planes
from tests.support.commands import Background
from tests.support.daemon import Daemon

# How much each may grow from the second quarter of the run to the last. The first quarter is for warming up.
ALLOWANCES = {"RSS in MiB": 3, "file descriptors": 10, "asyncio tasks": 10}

_PAUSES = {"objects": 1, "teardowns": 2, "deferred_deletes": 5, "crds": 5, "rotated_secrets": 15}
_SAMPLE_EVERY = 2


def quarters(values):
    """Medians, so that the work in hand at any one moment does not count."""
    return [statistics.median(values[len(values) * n // 4 : len(values) * (n + 1) // 4]) for n in range(4)]


def is_flat(values, allowance):
    _, second, _, last = quarters(values)
    return last - second <= allowance


def start_daemon(group, hub):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        webhook = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {"listen": "127.0.0.1:0", "webhookListen": webhook, "webhookUrl": f"https://{webhook}", "packs": [PACKS]}
    # Each backup's Secrets are objects in the graph until they are pruned.
    settings["backupDays"] = 30 / 86400
    (group.folder / "settings").write_text(json.dumps(settings))
    write_kubeconfig(group.folder / "kubeconfig", {"hub": hub.context("unwind")})
    command = [sys.executable, "-m", "orchestrator", "serve", "--config", "settings", "--kubeconfig", "kubeconfig"]
    daemon = Daemon(Background(group.start("daemon", command), group.log("daemon")), DAEMON_NAMESPACE)
    daemon.wait_for_log("leading")
    return daemon


def sample(pid, metrics):
    process = Path("/proc", str(pid))
    return {
        "RSS in MiB": int(re.search(r"VmRSS:\s+(\d+)", (process / "status").read_text())[1]) / 1024,
        "file descriptors": len(list((process / "fd").iterdir())),
        "asyncio tasks": float(re.search(r"^unwind_tasks (\S+)", metrics, re.MULTILINE)[1]),
    }


async def soak(planes, daemon, seconds):
    """The samples, and how many rounds of each kind of churn were done."""
    samples, rounds, url = [], Counter(), daemon.url

    async def repeat(work, pause):
        while True:
            await work()
            rounds[work.__name__] += 1
            await asyncio.sleep(pause)

    async with Api(planes[0]) as hub, Api(planes[1]) as edge, TaskScope() as tasks:
        churn = Churn(hub, edge)
        await churn.set_up()
        for name, pause in _PAUSES.items():
            tasks.start(repeat(getattr(churn, name), pause))
        end = time.monotonic() + seconds
        while time.monotonic() < end or len(samples) < 4:
            await asyncio.sleep(_SAMPLE_EVERY)
            async with hub.session.get(f"{url}/metrics") as reply:
                samples.append(sample(daemon.process.process.pid, await reply.text()))
    return samples, rounds


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description="Soak the daemon under churn.")
    parser.add_argument("--minutes", type=float, default=20)
    minutes = parser.parse_args().minutes
    with start_planes() as planes, ProcessGroup() as group:
        daemon = start_daemon(group, planes[0])
        try:
            samples, rounds = asyncio.run(soak(planes, daemon, 60 * minutes))
        finally:
            trouble = [line for line in daemon.logs() if line["level"] in ("warning", "error")]
            for line in trouble[-20:]:
                print(json.dumps(line), file=sys.stderr)

    done = ", ".join(f"{rounds[name]} {name.replace('_', ' ')}" for name in _PAUSES)
    errors = sum(line["level"] == "error" for line in trouble)
    print(f"{minutes:g} minutes, {len(samples)} samples; rounds: {done}")
    print(f"logged: {len(trouble) - errors} warnings, {errors} errors\n")
    print(f"{'Median by quarter':<20}{1:>8}{2:>8}{3:>8}{4:>8}{'peak':>8}")
    passed = not errors and len(rounds) == len(_PAUSES)
    for measure, allowance in ALLOWANCES.items():
        values = [each[measure] for each in samples]
        flat = is_flat(values, allowance)
        passed &= flat
        columns = "".join(f"{value:8.1f}" for value in (*quarters(values), max(values)))
        print(f"{measure:<20}{columns}  {'flat' if flat else f'GROWS by more than {allowance}'}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
