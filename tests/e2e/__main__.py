"""Runs the end-to-end tests: in a guest that it builds and starts, or on a cluster that is named on purpose."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e import guest, images

# Each program, and the Debian package that has it.
PROGRAMS = {
    "buildah": "buildah",
    "mke2fs": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "qemu-system-x86_64": "qemu-system-x86",
    "socat": "socat",
}


def main():
    parser = argparse.ArgumentParser("make e2e", description=__doc__, epilog="Other arguments go to pytest.")
    parser.add_argument("--kubeconfig", type=Path, help="a disposable cluster with one node, such as kind's")
    parser.add_argument("--image", metavar="NAME:TAG", help="the project's image, as that cluster knows it")
    options, pytest_arguments = parser.parse_known_args()
    if bool(options.kubeconfig) != bool(options.image):
        parser.error("give both --kubeconfig and --image, or neither")

    with contextlib.nullcontext(options.kubeconfig) if options.kubeconfig else own_cluster() as kubeconfig:
        target = {
            "UNWIND_E2E_KUBECONFIG": str(kubeconfig.absolute()),
            "UNWIND_E2E_IMAGE": options.image or images.IMAGE,
        }
        pytest = [sys.executable, "-m", "pytest", "-v", "--timeout=1800", Path(__file__).parent, *pytest_arguments]
        return subprocess.call(pytest, env=os.environ | target)


@contextlib.contextmanager
def own_cluster():
    if os.geteuid() != 0:
        sys.exit("Building the guest and the image needs root. Run as root, or name a cluster with --kubeconfig.")
    if missing := [package for program, package in PROGRAMS.items() if not shutil.which(program)]:
        sys.exit(f"Some programs are missing. Run: apt-get install --no-install-recommends {' '.join(missing)}")
    with tempfile.TemporaryDirectory(prefix="unwind-e2e-") as folder:
        print("Building the image", flush=True)
        images.build(folder)
        print("Starting the guest", flush=True)
        with guest.cluster(Path(folder)) as kubeconfig:
            yield kubeconfig


if __name__ == "__main__":
    sys.exit(main())
