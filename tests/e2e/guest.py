"""A cluster with one real node. The control plane runs on this machine, and the node in a QEMU guest.

The guest has no route out. It reaches only the API server, which reaches it through one loopback port.
"""

import contextlib
import shutil
import socket
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.client import named
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from orchestrator.sandbox.plane import ControlPlane
from orchestrator.sandbox.processes import ProcessGroup
from tests.e2e import debian
from tests.support import wait_for

# Where the guest sees the API server.
API_ADDRESS = "10.0.2.100"
API_FLAGS = (
    f"--advertise-address={API_ADDRESS}",
    "--endpoint-reconciler-type=lease",
    "--kubelet-preferred-address-types=InternalIP",
    # The sandbox runs no controller that would take a new node's taint off.
    "--disable-admission-plugins=TaintNodesByCondition",
)
KERNEL_FLAGS = (
    "console=ttyS0 quiet root=/dev/vda rw panic=-1 mitigations=off net.ifnames=0 tsc=reliable init_on_alloc=0"
)
FIRST_PROCESS = 'init=/bin/sh -- -c "mount -r /dev/vdb /mnt && exec /mnt/boot.sh"'


@contextlib.contextmanager
def cluster(images):
    """Start the cluster, with the image archives in a folder, and yield its administrator's kubeconfig."""
    system = debian.guest_system()
    with ControlPlane("e2e", API_FLAGS) as plane, ProcessGroup() as group:
        kubeconfig = write_kubeconfig(group.folder / "kubeconfig", {"e2e": plane.context()})
        scheduler = [
            _program("kube-scheduler"),
            f"--kubeconfig={kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
        ]
        group.start("scheduler", scheduler)
        port = _free_port()
        group.start("egress", ["socat", f"UNIX-LISTEN:{plane.egress_socket},fork", f"TCP:127.0.0.1:{port}"])
        _write_node_disk(group.folder / "node.disk", plane, images)
        qemu = group.start("guest", _qemu_command(system, group.folder / "node.disk", plane.port, port))
        print(f"The guest's console is in {group.log('guest')}", flush=True)

        def is_ready():
            assert qemu.poll() is None, f"the guest stopped:\n{group.log('guest').read_text(errors='replace')[-4000:]}"
            node = plane.api.find(named("v1", "Node", "node")) or {}
            conditions = node.get("status", {}).get("conditions", ())
            return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

        wait_for(is_ready, "the node to be ready", timeout=1200)
        yield kubeconfig


def _program(name):
    """The API server's package brings the other Kubernetes programs."""
    return binary("kube-apiserver").with_name(name)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _write_node_disk(path, plane, images):
    with tempfile.TemporaryDirectory(prefix="unwind-node-") as folder:
        for source in (*Path(__file__).with_name("node").iterdir(), *images.iterdir()):
            shutil.copy(source, folder)
        for name in ("kubelet", "kube-proxy"):
            shutil.copy(_program(name), folder)
        context = replace(plane.context(), server=f"https://{API_ADDRESS}:{plane.port}")
        write_kubeconfig(Path(folder, "kubeconfig"), {"e2e": context})
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", folder, path, "1G"], check=True, stdout=subprocess.DEVNULL)


def _qemu_command(system, node_disk, api_port, proxy_port):
    network = [
        "user,model=virtio-net-pci,restrict=on,ipv6=off",
        f"hostfwd=tcp:127.0.0.1:{proxy_port}-:8888",
        f"guestfwd=tcp:{API_ADDRESS}:{api_port}-cmd:socat STDIO TCP:127.0.0.1:{api_port}",
    ]
    return [
        "qemu-system-x86_64",
        *("-accel", "tcg", "-cpu", "Nehalem", "-smp", "1", "-m", "3G"),
        *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci"),
        *("-kernel", system / "vmlinuz", "-initrd", system / "initrd.img"),
        *("-append", f"{KERNEL_FLAGS} {FIRST_PROCESS}"),
        # With `snapshot`, the guest's writes go to a temporary file and the cached disk stays as it was built.
        *("-drive", f"file={system / 'disk'},format=raw,if=virtio,snapshot=on"),
        *("-drive", f"file={node_disk},format=raw,if=virtio,readonly=on"),
        *("-nic", ",".join(network)),
    ]
