"""The sandbox's control plane, with a node, further users, an audit log, live webhooks and outages."""

import contextlib
import json
import signal

from orchestrator.sandbox import plane
from orchestrator.sandbox.client import named
from orchestrator.sandbox.errors import SandboxError
from orchestrator.sandbox.kubeconfig import Context, encoded
from tests.support.sandbox import audit
from tests.support.sandbox.certificates import Authority, KeyPair
from tests.support.sandbox.client import Client
from tests.support.sandbox.egress import EgressProxy
from tests.support.sandbox.node import Node

_AUDITING = ["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.jsonl", "--audit-log-maxsize=100000"]


class ControlPlane(plane.ControlPlane):
    """A context manager that starts and stops one control plane. Any number can run at once.

    `audit=False` saves the cost of the audit log, `node=False` leaves Pods Pending, `controllers=False` leaves out
    the node and the controller manager, and `controller_qps` lifts the latter's request rate from Kubernetes' default.
    """

    # Several administrators, so that the audit log tells set-up, Unwind and stand-in controllers apart.
    ADMINS = ("admin", "unwind", "operator", "installer", "kubelet")
    UNPRIVILEGED = ("alice", "bob", "carol")
    AUTHORITY_FILE = "ca.crt"

    def __init__(self, name="hub", *, audit=True, node=True, controllers=True, controller_qps=None, api_flags=()):
        rates = [f"--kube-api-qps={controller_qps}", f"--kube-api-burst={controller_qps * 2}"] if controller_qps else []
        super().__init__(name, ["--client-ca-file=ca.crt", *(_AUDITING if audit else ()), *api_flags], rates)
        self.authority = Authority()
        self._audited = audit
        self._has_node = node
        self._controllers = controllers
        self._clients = {}
        if audit:
            # Tests trade memory for the CPU that Go's collector takes. Benchmarks keep the default.
            self.ENVIRONMENT = {"GOGC": "400", **self.ENVIRONMENT}

    def __repr__(self):
        return f"ControlPlane({self.name!r})"

    @property
    def api(self):
        return self.client()

    def client(self, user="admin", *, token=None):
        """A client for one of the built-in users, or for any token. `api` is the one for admin."""
        token = token or self.tokens[user]
        if token not in self._clients:
            self._clients[token] = Client(self.port, self.authority.certificate, token)
            self._resources.callback(self._clients[token].close)
        return self._clients[token]

    def context(self, user="admin", *, credentials=None, namespace="default"):
        """A kubeconfig context for a built-in user, or for any token or certificate from `authority.client`."""
        return Context(self.url, self.authority.certificate, _user(credentials or self.tokens[user]), namespace)

    def service_account_token(self, namespace, name, seconds=3600):
        """A token for a ServiceAccount that exists. It stops working when that account is deleted."""
        path = self.api.path(named("v1", "ServiceAccount", name, namespace))
        return self.api.request("POST", f"{path}/token", {"spec": {"expirationSeconds": seconds}})["status"]["token"]

    @property
    def audit(self):
        if not self._audited:
            raise SandboxError(f"{self.name} was started without an audit log")
        return audit.AuditLog(self.folder / "audit.jsonl")

    @property
    def pids(self):
        """Process ids by program name."""
        return {name: process.pid for name, process in self._running.items()}

    def stop_api(self):
        """Kill the API server. Its port refuses connections until `start_api`."""
        process = self._running.pop("kube-apiserver")
        process.kill()
        process.wait()

    def start_api(self):
        """Start the API server on the same port and data, unless it is running, and wait until it is ready."""
        if "kube-apiserver" not in self._running:
            self._start_api()

    @contextlib.contextmanager
    def frozen_api(self):
        """Within the block, the API server takes connections and answers nothing."""
        process = self._running["kube-apiserver"]
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def _prepare(self):
        super()._prepare()
        (self.folder / self.AUTHORITY_FILE).write_text(self.authority.certificate)
        self.authority.server().write(self.folder, "apiserver")
        (self.folder / "audit-policy.json").write_text(json.dumps(audit.POLICY))
        self._resources.callback(EgressProxy(self.egress_socket).close)

    def _start_controllers(self):
        if self._controllers:
            super()._start_controllers()
            if self._has_node:
                self.node = self._resources.enter_context(Node(self.client("kubelet")))


def _user(credentials):
    if not isinstance(credentials, KeyPair):
        return {"token": credentials}
    return {"client-certificate-data": encoded(credentials.certificate), "client-key-data": encoded(credentials.key)}
