"""Finds the control plane's programs in a folder that the user names, or fetches them from conda-forge."""

import asyncio
import fcntl
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from orchestrator.sandbox.errors import SandboxError

PACKAGES = {
    "etcd": ("etcd", "3.4.16"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "kube-controller-manager": ("kubernetes-server", "1.34.3"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "helm": ("kubernetes-helm", "4.2.0"),
    "kustomize": ("kustomize", "5.8.1"),
    "prometheus": ("prometheus", "2.34.0"),
}


def cache_folder() -> Path:
    """The folder that holds fetched programs."""
    if folder := os.environ.get("UNWIND_SANDBOX_CACHE"):
        return Path(folder).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "unwind" / "sandbox"


def binary(name: str) -> Path:
    """The path of one of the programs in PACKAGES, fetched on first use."""
    if folder := os.environ.get("UNWIND_SANDBOX_BIN"):
        path = Path(folder).expanduser().absolute() / name
        if not shutil.which(path):
            raise SandboxError(f"UNWIND_SANDBOX_BIN is {folder}, which holds no executable named {name}")
        return path
    package, version = PACKAGES[name]
    prefix = cache_folder() / f"{package}-{version}"
    if not (prefix / ".complete").exists():
        _fetch(f"{package}=={version}", prefix)
    return prefix / "bin" / name


def _fetch(spec: str, prefix: Path) -> None:
    if not importlib.util.find_spec("rattler"):
        raise SandboxError(
            "fetching a control plane needs py-rattler: install Unwind with its `sandbox` extra, "
            "or set UNWIND_SANDBOX_BIN to a folder of binaries"
        )
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".complete").exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        # A process of its own, as the caller may be inside an event loop. It shares the lock, so that
        # a download that outlives a killed caller still keeps the next one out.
        fetch = subprocess.run(
            [sys.executable, "-m", __name__, spec, prefix], capture_output=True, text=True, pass_fds=[lock.fileno()]
        )
        if not (prefix / ".complete").exists():
            cause = fetch.stderr.strip().rpartition("\n")[2]
            raise SandboxError(
                f"cannot fetch {spec} from conda-forge ({cause}); set UNWIND_SANDBOX_BIN to use a folder of binaries"
            )


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    (prefix / ".complete").touch()


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
