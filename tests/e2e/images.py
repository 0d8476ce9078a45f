"""Builds the project's image from its Dockerfile, and a pause image. It pulls nothing and needs no container engine."""

import ast
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e import debian
from tests.support.paths import ROOT

IMAGE = "localhost/unwind:e2e"
PAUSE = "localhost/pause:e2e"
BASE = "python:3.11-slim"
# The guest takes about a second to unpack each megabyte.
TRIM = ("sh", "-c", "rm -rf /usr/share/perl* /usr/share/man /usr/lib/*/*perl* /usr/lib/*/gconv /var/lib/dpkg")
# Debian's bytecode is stale once unpacked, and an emulated processor would compile it again at each start.
COMPILE = ("python", "-m", "compileall", "-fq", "--invalidation-mode=unchecked-hash", "/usr/lib/python3.11")
CERTIFICATES = "/etc/pip-certificates.pem"


def build(destination):
    """Write both images into a folder, as archives."""
    with tempfile.TemporaryDirectory(prefix="unwind-images-") as name:
        scratch = Path(name)

        def buildah(*args):
            storage = ["--root", scratch / "images", "--runroot", scratch / "run", "--storage-driver=vfs"]
            return subprocess.check_output(["buildah", *storage, *args], text=True).strip()

        base = buildah("from", "scratch")
        buildah("add", base, debian.python_system(), "/")
        buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", base)
        for command in (TRIM, COMPILE):
            buildah("run", "--isolation=chroot", base, "--", *command)
        buildah("commit", "--quiet", base, BASE)

        pause = buildah("from", "scratch")
        buildah("copy", f"--from={base}", pause, "/usr/bin/busybox", "/sleep")
        buildah("config", '--entrypoint=["/sleep", "infinity"]', "--cmd=", pause)
        buildah("commit", "--quiet", pause, f"docker-archive:{destination}/pause.tar:{PAUSE}")

        buildah("build", "--isolation=chroot", "--pull-never", *_pip_mounts(scratch), f"--tag={IMAGE}", ROOT)
        buildah("push", "--quiet", IMAGE, f"docker-archive:{destination}/unwind.tar:{IMAGE}")


def _pip_mounts(folder):
    """Lend the build this machine's package index and certificates. Neither stays in the image."""
    settings = {}
    for line in subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True).splitlines():
        key, _, value = line.partition("=")
        settings[key.rpartition(".")[2]] = settings.get(key.rpartition(".")[2]) or ast.literal_eval(value)
    lines = ["[global]", f"cert = {CERTIFICATES}"]
    lines += [f"{key} = {settings[key]}" for key in ("index-url", "trusted-host", "proxy") if key in settings]
    (folder / "pip.conf").write_text("\n".join(lines))
    certificates = settings.get("cert") or ssl.get_default_verify_paths().cafile
    return [f"--volume={folder}/pip.conf:/etc/pip.conf:ro", f"--volume={certificates}:{CERTIFICATES}:ro"]
