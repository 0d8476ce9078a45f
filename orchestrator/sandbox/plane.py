"""A real control plane: etcd, kube-apiserver and kube-controller-manager. No kubelet, so Pods stay Pending."""

import contextlib
import json
import secrets
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from orchestrator.sandbox import audit
from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.certificates import Authority, KeyPair
from orchestrator.sandbox.client import FAILURES, Client, named
from orchestrator.sandbox.egress import EgressProxy
from orchestrator.sandbox.errors import SandboxError
from orchestrator.sandbox.kubeconfig import Context, write_kubeconfig
from orchestrator.sandbox.processes import ProcessGroup
from orchestrator.sandbox.waiting import wait_for

# Several administrators, so that the audit log tells set-up, Unwind and stand-in controllers apart.
ADMINS = ("admin", "unwind", "operator", "installer")
UNPRIVILEGED = ("alice", "bob", "carol")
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
_ETCD_CLIENTS, _ETCD_PEERS = "localhost:1", "localhost:2"


class ControlPlane:
    """A context manager that starts and stops one control plane. Any number can run at once.

    `audit=False` saves the cost of the audit log, `controllers=False` leaves out the controller manager, and
    `controller_qps` lifts its request rate from Kubernetes' default.
    """

    def __init__(
        self,
        name: str = "hub",
        *,
        audit: bool = True,
        controllers: bool = True,
        controller_qps: int | None = None,
        api_flags: Sequence[str] = (),
    ) -> None:
        self.name = name
        self.authority = Authority()
        self.tokens = {user: secrets.token_hex(16) for user in (*ADMINS, *UNPRIVILEGED, _CONTROLLERS_USER)}
        self._audited = audit
        self._controllers = controllers
        self._controller_qps = controller_qps
        self._api_flags = api_flags
        self._clients: dict[str, Client] = {}
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as resources:
            self._group = resources.enter_context(ProcessGroup())
            self.folder = self._group.folder
            # Held throughout, so that nobody takes the port while the API server is stopped.
            self.port: int = resources.enter_context(_reserve_port()).getsockname()[1]
            self.url = f"https://127.0.0.1:{self.port}"
            self._egress = resources.enter_context(contextlib.closing(EgressProxy(self.folder)))
            resources.callback(self._close_clients)
            self.api = self.client()
            self._write_settings()
            self._start_etcd()
            self.start_api()
            if self._controllers:
                self._start_controllers()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def __repr__(self) -> str:
        return f"ControlPlane({self.name!r})"

    def client(self, user: str = "admin", *, token: str | None = None) -> Client:
        """A client for one of the built-in users, or for any token. `api` is the one for admin."""
        token = token or self.tokens[user]
        if token not in self._clients:
            self._clients[token] = Client(self.port, self.authority.certificate, token)
        return self._clients[token]

    def context(
        self, user: str = "admin", *, credentials: str | KeyPair | None = None, namespace: str = "default"
    ) -> Context:
        """A kubeconfig context for a built-in user, or for any token or certificate from `authority.client`."""
        return Context(self.url, self.authority.certificate, credentials or self.tokens[user], namespace)

    def service_account_token(self, namespace: str, name: str, seconds: int = 3600) -> str:
        """A token for a ServiceAccount that exists. It stops working when that account is deleted."""
        path = self.api.path(named("v1", "ServiceAccount", name, namespace))
        return str(
            self.api.request("POST", f"{path}/token", {"spec": {"expirationSeconds": seconds}})["status"]["token"]
        )

    @property
    def audit(self) -> audit.AuditLog:
        if not self._audited:
            raise SandboxError(f"{self.name} was started without an audit log")
        return audit.AuditLog(self.folder / "audit.jsonl")

    @property
    def pids(self) -> dict[str, int]:
        """Process ids by program name."""
        return {name: process.pid for name, process in self._running.items()}

    def stop_api(self) -> None:
        """Kill the API server. Its port refuses connections until `start_api`."""
        process = self._running.pop("kube-apiserver")
        process.kill()
        process.wait()

    def start_api(self) -> None:
        """Start the API server on the same port and data, unless it is running, and wait until it is ready."""
        if "kube-apiserver" in self._running:
            return
        auditing = [
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.jsonl",
            "--audit-log-maxsize=100000",
        ]
        flags = [
            f"--etcd-servers=unix://{self.folder / _ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--permit-port-sharing",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--enable-aggregator-routing",
            self._egress.flag,
            *(auditing if self._audited else ()),
            *self._api_flags,
        ]
        self._start("kube-apiserver", flags, lambda: self.api.request("GET", "/readyz") and self._has_default())

    @contextlib.contextmanager
    def frozen_api(self) -> Iterator[None]:
        """Within the block, the API server takes connections and answers nothing."""
        process = self._running["kube-apiserver"]
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def _has_default(self) -> bool:
        return bool(self.api.find(named("v1", "Namespace", "default")))

    def _write_settings(self) -> None:
        (self.folder / "ca.crt").write_text(self.authority.certificate)
        self.authority.server().write(self.folder, "server")
        self.authority.client("service-accounts").write(self.folder, "accounts")
        (self.folder / "audit-policy.json").write_text(json.dumps(audit.POLICY))
        rows = [
            f"{token},{user},{user}" + (",system:masters" if user in ADMINS else "")
            for user, token in self.tokens.items()
        ]
        (self.folder / "tokens.csv").write_text("\n".join(rows))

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

    def _start_controllers(self) -> None:
        write_kubeconfig(self.folder / "controllers.yaml", {self.name: self.context(_CONTROLLERS_USER)})
        qps = self._controller_qps
        flags = [
            "--kubeconfig=controllers.yaml",
            "--secure-port=0",
            "--leader-elect=false",
            # As in real clusters, so that admission sees the garbage collector under its usual name.
            "--use-service-account-credentials",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=ca.crt",
            "--controllers=" + ",-".join(("*", *_UNUSED_CONTROLLERS)),
            *((f"--kube-api-qps={qps}", f"--kube-api-burst={qps * 2}") if qps else ()),
        ]
        account = named("v1", "ServiceAccount", "default", "default")
        canary = named("v1", "ConfigMap", "garbage-collector-canary", "kube-public")
        canary["metadata"]["ownerReferences"] = [
            {"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "none"}
        ]
        self.client("installer").create(canary)
        self._start("kube-controller-manager", flags, lambda: self.api.find(account) and not self.api.find(canary))

    def _start(self, program: str, flags: Sequence[str], ready: Callable[[], object]) -> None:
        # Nothing is inherited: a stray ETCD_* or KUBERNETES_* variable would reconfigure these programs.
        self._running[program] = self._group.start(program, [binary(program), *flags], env={})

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

    def _close_clients(self) -> None:
        for client in self._clients.values():
            client.close()


def _reserve_port() -> socket.socket:
    """Hold a free loopback port. It refuses connections until a server that sets SO_REUSEPORT listens on it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    # Set after the bind, or the kernel could pick a port that another reservation shares.
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return holder
