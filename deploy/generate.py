"""Writes what follows from other files: the TeardownRequest CRD, the chart's copies, and the plain manifests.

Run it as `python deploy/generate.py` after a change to the chart, crds/ or alerts.yaml.
"""

import subprocess
from pathlib import Path

import yaml

from orchestrator.sandbox.binaries import binary

DEPLOY = Path(__file__).parent
CHART = DEPLOY / "helm" / "unwind"

_HEADER = "# Written by deploy/generate.py from {}. Do not edit.\n"
_REQUEST = yaml.safe_load("""
names: {kind: TeardownRequest, plural: teardownrequests, singular: teardownrequest, shortNames: [tdr]}
description: >-
  A tenant's Teardown. It acts as a service account, and reaches nothing outside its namespace, so ignoreClusters,
  ignoreDependents, trash, replay and drain are refused. Deleting it cancels it.
properties:
  serviceAccountName:
    description: Makes every write. Whoever writes the spec must be this account, or be allowed to impersonate it.
    type: string
    maxLength: 253
    pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
    x-kubernetes-validations:
      - {rule: self == oldSelf, message: serviceAccountName is immutable}
  teardown:
    description: Set by the daemon. This object then only shows a deferred delete, and deleting it cancels that.
    type: string
validations:
  - {rule: has(self.serviceAccountName) != has(self.teardown), message: serviceAccountName is required}
  - {rule: has(self.teardown) == has(oldSelf.teardown), message: teardown is immutable}
""")


def request_crd() -> str:
    """The Teardown CRD, namespaced. Refused fields stay in it: pruning one would change what a request means."""
    crd = yaml.safe_load((DEPLOY / "crds" / "teardowns.yaml").read_text())
    crd["metadata"]["name"] = "teardownrequests.unwind.dev"
    crd["spec"] |= {"scope": "Namespaced", "names": crd["spec"]["names"] | _REQUEST["names"]}
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["description"], spec = _REQUEST["description"], schema["properties"]["spec"]
    spec["properties"] |= _REQUEST["properties"]
    spec["x-kubernetes-validations"] += _REQUEST["validations"]
    text = yaml.safe_dump(crd, sort_keys=False, default_flow_style=None, width=120)
    return _HEADER.format("deploy/crds/teardowns.yaml") + text


def generated() -> dict[Path, str]:
    """Each file, and what it should hold."""
    files = {DEPLOY / "crds" / "teardownrequests.yaml": request_crd()}
    for source in sorted({*(DEPLOY / "crds").glob("*.yaml"), *files, DEPLOY / "alerts.yaml"}):
        name = source.relative_to(DEPLOY)
        files[CHART / "files" / name] = files.get(source) or _HEADER.format(f"deploy/{name}") + source.read_text()
    command = [str(binary("helm")), "template", "unwind", str(CHART), "--namespace=unwind-system"]
    rendered = subprocess.check_output([*command, "--no-hooks", "--set=crds.install=false"], text=True)
    files[DEPLOY / "manifests" / "unwind.yaml"] = _HEADER.format("the chart") + rendered
    return files


if __name__ == "__main__":
    for stale in (CHART / "files" / "crds").glob("*"):
        stale.unlink()
    for path, text in generated().items():
        path.write_text(text)
