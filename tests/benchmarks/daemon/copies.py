"""A control plane that copies a Namespace straight into etcd, ten times faster than its API server would create it."""

import base64
import contextlib
import http.client
import json
import re
import socket

from orchestrator.sandbox.client import FAILURES
from tests.support import wait_for
from tests.support.sandbox.plane import ControlPlane

_ETCD_FLAGS = ("--enable-grpc-gateway", "--max-txn-ops=2000", f"--quota-backend-bytes={8 * 2**30}")
_UID_PREFIX = re.compile(rb"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_UID_MARK = b"UUUUUUUU"


def copy_name(number):
    """All are of one length, so that one can replace another inside protobuf."""
    return f"copy-{number:05}"


class CopyingPlane(ControlPlane):
    def copy_namespace(self, numbers):
        """Copies `copy_name(0)` and its ConfigMaps once for each number, with new UIDs."""
        self.stop_api()
        original, connection = copy_name(0).encode(), http.client.HTTPConnection("etcd")
        with contextlib.closing(connection):
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self.folder / "localhost:1"))
            stored = []
            for prefix in (b"/registry/namespaces/" + original, b"/registry/configmaps/" + original):
                for each in _call(connection, "range", _encoded(key=prefix, range_end=prefix + b"0"))["kvs"]:
                    key, value = (base64.b64decode(each[field]) for field in ("key", "value"))
                    stored.append((key, _UID_PREFIX.sub(_UID_MARK, value)))
            for number in numbers:
                name, uid = copy_name(number).encode(), b"%08x" % number
                renamed = ((key.replace(original, name), value.replace(original, name)) for key, value in stored)
                puts = (_encoded(key=key, value=value.replace(_UID_MARK, uid)) for key, value in renamed)
                _call(connection, "txn", {"success": [{"requestPut": put} for put in puts]})
        self.start_api()
        wait_for(self._serves_watches, "the API server to fill its cache", timeout=900)

    def _serves_watches(self):
        with contextlib.suppress(*FAILURES):
            self.api.watch("v1", "ConfigMap", "default", since="0").close()
            return True
        return False

    def _start(self, program, flags, ready):
        super()._start(program, [*flags, *(_ETCD_FLAGS if program == "etcd" else ())], ready)


def _encoded(**fields):
    return {name: base64.b64encode(value).decode() for name, value in fields.items()}


def _call(connection, method, body):
    connection.request("POST", f"/v3/kv/{method}", json.dumps(body))
    response = connection.getresponse()
    reply = json.load(response)
    assert response.status == 200, reply
    return reply
