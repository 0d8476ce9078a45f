"""What the backup adds to a delete, and a restore beside `kubectl apply` of the same files."""

import os
import statistics
from pathlib import Path

from orchestrator.sandbox.binaries import binary
from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.benchmarks.workloads import layers
from tests.support.cluster import create_namespace

_SIZE = 10_000
# kubectl is stopped once it has had this many times as long as a restore takes.
_PATIENCE = 2.5


def run(options):
    seconds = {name: [] for name in ("delete --no-backup", "delete", "restore")}
    with Bench() as bench:
        namespace = create_namespace(bench.hub)
        bench.hub.api.create_all(layers(_SIZE // 10).manifests(namespace))
        delete = (*UNWIND, "delete", "-n", namespace, "configmaps", "-l", "bench", "--yes")

        def check_all_are_back():
            assert len(bench.hub.api.list("v1", "ConfigMap", namespace, "bench")) == _SIZE

        runs = Path(os.environ["XDG_STATE_HOME"], "unwind", "runs")
        turns = [("delete", ()), ("delete --no-backup", ("--no-backup",))]
        # In turns, and each first as often as the other, so that a slow minute hits both alike.
        for round in range(options.runs):
            for name, flags in reversed(turns) if round % 2 else turns:
                seconds[name].append(bench.time(*delete, *flags))
                last_backup = max(runs.glob("*/manifests")).parent
                seconds["restore"].append(bench.time(*UNWIND, "restore", last_backup, "--yes"))
                check_all_are_back()
        medians = {name: statistics.median(each) for name, each in seconds.items()}
        header("Command", "Seconds", "Each run", "Ratio")
        for name, median in medians.items():
            base = medians["delete --no-backup" if name.startswith("delete") else "restore"]
            row(name, f"{median:.2f}", " ".join(f"{each:.2f}" for each in seconds[name]), f"{median / base:.2f}")

        if "kubectl" in options.tools:
            folder = bench.folder / "backups"
            bench.time(*delete, "--backup", folder)
            files, limit = max(folder.glob("*/manifests/hub")), _PATIENCE * medians["restore"]
            took = bench.time(binary("kubectl"), "apply", "-f", files, limit=limit)
            made = len(bench.hub.api.list("v1", "ConfigMap", namespace, "bench"))
            ratio = f"{took / medians['restore']:.2f}" if took else f"over {_PATIENCE}"
            row("kubectl apply", f"{took or limit:.2f}", f"{made:,} created", ratio)
