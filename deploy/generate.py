"""Writes what follows from other files: the chart's copies of the CRDs and alerts, and the plain manifests.

Run it as `python deploy/generate.py` after a change to the chart, crds/ or alerts.yaml.
"""

import subprocess
from pathlib import Path

from orchestrator.sandbox.binaries import binary

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "helm" / "unwind"

_HEADER = "# Written by deploy/generate.py from {}. Do not edit.\n"


def generated() -> dict[Path, str]:
    """Each file, and what it should hold."""
    crds = sorted((DEPLOY / "crds").glob("*.yaml"))
    files = {}
    for source in (*crds, DEPLOY / "alerts.yaml"):
        name = source.relative_to(DEPLOY)
        files[CHART / "files" / name] = _HEADER.format(f"deploy/{name}") + source.read_text()
    command = [str(binary("helm")), "template", "unwind", str(CHART), "--namespace=unwind-system"]
    rendered = subprocess.check_output([*command, "--no-hooks", "--set=crds.install=false"], text=True)
    files[DEPLOY / "manifests" / "unwind.yaml"] = _HEADER.format("the chart") + rendered
    return files


if __name__ == "__main__":
    for stale in (CHART / "files" / "crds").glob("*"):
        stale.unlink()
    for path, text in generated().items():
        path.write_text(text)
