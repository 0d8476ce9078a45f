"""A real control plane: etcd, kube-apiserver and kube-controller-manager. No kubelet, so Pods stay Pending."""

import contextlib
import json
import secrets
import socket
import subprocess
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Self

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.client import FAILURES, Client, named
from orchestrator.sandbox.errors import SandboxError
from orchestrator.sandbox.kubeconfig import Context, write_kubeconfig
from orchestrator.sandbox.processes import ProcessGroup
from orchestrator.sandbox.waiting import wait_for

_CONTROLLERS_USER = "system:kube-controller-manager"

# These serve nodes, certificates and cloud accounts, none of which exist here.
_UNUSED_CONTROLLERS = (
    "node-lifecycle-controller",
    "node-ipam-controller",
    "taint-eviction-controller",
    "ttl-controller",
    "horizontal-pod-autoscaler-controller",
    "persistentvolume-attach-detach-controller",
    "persistentvolume-expander-controller",
    "certificatesigningrequest-approving-controller",
    "certificatesigningrequest-signing-controller",
    "certificatesigningrequest-cleaner-controller",
    "legacy-serviceaccount-token-cleaner-controller",
    "resourceclaim-controller",
)

# etcd checks no credentials, so it listens on sockets in the plane's private folder. It wants them named HOST:PORT.
_ETCD_CLIENTS = "localhost:1"
_ETCD_PEERS = "localhost:2"


class ControlPlane:
    """A context manager that starts and stops one control plane. Any number can run at once."""

    ADMINS: tuple[str, ...] = ("admin",)
    UNPRIVILEGED: tuple[str, ...] = ()
    # The programs inherit nothing: a stray ETCD_* or KUBERNETES_* variable would reconfigure them.
    ENVIRONMENT: ClassVar[dict[str, str]] = {}
    # The API server makes itself apiserver.crt and then apiserver.key, unless it finds them in the folder.
    AUTHORITY_FILE = "apiserver.crt"

    def __init__(self, name: str, api_flags: Sequence[str] = (), controller_flags: Sequence[str] = ()) -> None:
        self.name = name
        self.tokens = {user: secrets.token_hex(16) for user in (*self.ADMINS, *self.UNPRIVILEGED, _CONTROLLERS_USER)}
        self._api_flags = api_flags
        self._controller_flags = controller_flags
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as self._resources:
            self._group = self._resources.enter_context(ProcessGroup())
            self.folder = self._group.folder
            self.egress_socket = self.folder / "egress.sock"
            # Held throughout, so that nobody takes the port while the API server is stopped.
            self.port: int = self._resources.enter_context(_reserve_port()).getsockname()[1]
            self.url = f"https://127.0.0.1:{self.port}"
            self._prepare()
            self._start_etcd()
            self._start_api()
            self._start_controllers()
            self._resources = self._resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @cached_property
    def api(self) -> Client:
        """The client for admin."""
        client = Client(self.port, self.context().authority, self.tokens["admin"])
        return self._resources.enter_context(contextlib.closing(client))

    def context(self, user: str = "admin") -> Context:
        return Context(self.url, (self.folder / self.AUTHORITY_FILE).read_text(), {"token": self.tokens[user]})

    def _prepare(self) -> None:
        rows = [
            f"{token},{user},{user}" + (",system:masters" if user in self.ADMINS else "")
            for user, token in self.tokens.items()
        ]
        (self.folder / "tokens.csv").write_text("\n".join(rows))
        # The API server dials webhooks and APIServices only through this socket. With no proxy there, it reaches none.
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self.egress_socket)}}}
        egress = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": name, "connection": connection} for name in ("cluster", "controlplane")],
        }
        (self.folder / "egress.json").write_text(json.dumps(egress))

    def _start_etcd(self) -> None:
        flags = [
            "--data-dir=etcd",
            f"--listen-client-urls=unix://{_ETCD_CLIENTS}",
            f"--advertise-client-urls=unix://{_ETCD_CLIENTS}",
            f"--listen-peer-urls=unix://{_ETCD_PEERS}",
            f"--initial-advertise-peer-urls=unix://{_ETCD_PEERS}",
            f"--initial-cluster=default=unix://{_ETCD_PEERS}",
            "--enable-grpc-gateway=false",
            "--unsafe-no-fsync",
        ]
        self._start("etcd", flags, (self.folder / _ETCD_CLIENTS).exists)

    def _start_api(self) -> None:
        flags = [
            f"--etcd-servers=unix://{self.folder / _ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--permit-port-sharing",
            f"--cert-dir={self.folder}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=apiserver.key",
            "--service-account-signing-key-file=apiserver.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--enable-aggregator-routing",
            "--egress-selector-config-file=egress.json",
            *self._api_flags,
        ]
        key = self.folder / "apiserver.key"
        default = named("v1", "Namespace", "default")
        self._start(
            "kube-apiserver",
            flags,
            lambda: key.exists() and self.api.request("GET", "/readyz") and self.api.find(default),
        )

    def _start_controllers(self) -> None:
        write_kubeconfig(self.folder / "controllers.yaml", {self.name: self.context(_CONTROLLERS_USER)})
        flags = [
            "--kubeconfig=controllers.yaml",
            "--secure-port=0",
            "--leader-elect=false",
            # As in real clusters, so that admission sees the garbage collector under its usual name.
            "--use-service-account-credentials",
            "--service-account-private-key-file=apiserver.key",
            f"--root-ca-file={self.AUTHORITY_FILE}",
            "--controllers=" + ",-".join(("*", *_UNUSED_CONTROLLERS)),
            *self._controller_flags,
        ]
        account = named("v1", "ServiceAccount", "default", "default")
        canary = named("v1", "ConfigMap", "garbage-collector-canary", "kube-public")
        canary["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "none"}
        ]
        self.api.create(canary)
        self._start("kube-controller-manager", flags, lambda: self.api.find(account) and not self.api.find(canary))

    def _start(self, program: str, flags: Sequence[str], ready: Callable[[], object]) -> None:
        self._running[program] = self._group.start(program, [binary(program), *flags], env=self.ENVIRONMENT)

        def is_ready() -> bool:
            for name, process in self._running.items():
                if process.poll() is not None:
                    raise SandboxError(f"{name} exited with status {process.returncode}:\n{self._log_tail(name)}")
            with contextlib.suppress(*FAILURES):
                return bool(ready())
            return False

        try:
            wait_for(is_ready, timeout=180)
        except TimeoutError:
            raise SandboxError(f"{program} did not become ready:\n{self._log_tail(program)}") from None

    def _log_tail(self, program: str) -> str:
        return "\n".join(self._group.log(program).read_text(errors="replace").splitlines()[-10:])


def _reserve_port() -> socket.socket:
    """Hold a free loopback port. It refuses connections until a server that sets SO_REUSEPORT listens on it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    # Set after the bind, or the kernel could pick a port that another reservation shares.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return holder
