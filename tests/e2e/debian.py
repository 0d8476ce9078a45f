"""Builds two Debian systems from this machine's own mirror, and caches them: the guest's disk and a base image."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from orchestrator.sandbox.binaries import cache_folder

# Its Python is 3.11, as in the Dockerfile.
SUITE = "bookworm"
GUEST = "linux-image-cloud-amd64,containerd,containernetworking-plugins,iptables,iproute2,mount,tinyproxy-bin"
PYTHON = "python3-pip,python-is-python3,busybox-static"


def guest_system():
    """Return a folder that holds `vmlinuz`, `initrd.img` and `disk`."""
    return _cached("guest", GUEST, _build_guest)


def python_system():
    """Return an archive of a system that stands in for the Dockerfile's base image."""
    return _cached("python", PYTHON, _build_python) / "root.tar"


def _cached(name, packages, build):
    version = hashlib.sha256(f"{SUITE} {packages}".encode()).hexdigest()[:8]
    folder = cache_folder() / f"e2e-{name}-{version}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            result = Path(scratch, "result")
            result.mkdir()
            build(result)
            result.rename(folder)
    return folder


def _build_guest(folder):
    root = folder.with_name("root")
    _bootstrap(GUEST, root)
    for name in ("vmlinuz", "initrd.img"):
        shutil.copy(root / name, folder)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "8G"], check=True)


def _build_python(folder):
    _bootstrap(PYTHON, folder / "root.tar")


def _bootstrap(packages, target):
    unused = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale")]
    options = ["--quiet", "--variant=apt", f"--include={packages}", *unused]
    subprocess.run(["mmdebstrap", *options, SUITE, target, _mirror()], check=True)


def _mirror():
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    mirrors = subprocess.check_output(query, text=True).split()
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror. Run `apt-get update`, on a Debian machine or in its container.")
    return mirrors[0]
