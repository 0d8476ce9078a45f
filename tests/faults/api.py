"""The campaign's own way to an API server, past the proxy. It waits out a restart."""

import asyncio
import ssl

import aiohttp
import msgspec

from tests.faults.oracle.stacks import GROUP

_TYPES = {
    "ConfigMap": ("v1", "configmaps"),
    "Secret": ("v1", "secrets"),
    "Namespace": ("v1", "namespaces"),
    "Pod": ("v1", "pods"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "PersistentVolume": ("v1", "persistentvolumes"),
    "Deployment": ("apps/v1", "deployments"),
    "ReplicaSet": ("apps/v1", "replicasets"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "Kustomization": ("kustomize.toolkit.fluxcd.io/v1", "kustomizations"),
    "MutatingWebhookConfiguration": ("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"),
    "ValidatingAdmissionPolicy": ("admissionregistration.k8s.io/v1", "validatingadmissionpolicies"),
    "ValidatingAdmissionPolicyBinding": ("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings"),
    "DeletionPolicy": ("unwind.dev/v1alpha1", "deletionpolicies"),
    "TeardownRequest": ("unwind.dev/v1alpha1", "teardownrequests"),
    "CustomResourceDefinition": ("apiextensions.k8s.io/v1", "customresourcedefinitions"),
    "Widget": (f"{GROUP}/v1", "widgets"),
    "Database": (f"{GROUP}/v1", "databases"),
    "Teardown": ("unwind.dev/v1alpha1", "teardowns"),
    "Remnant": ("unwind.dev/v1alpha1", "remnants"),
    "RemoteCluster": ("unwind.dev/v1alpha1", "remoteclusters"),
}
_PATIENCE = 180


class Refused(Exception):
    pass


def api_version(kind, seed=None):
    """A schedule that has Gadgets has its own CRD for them."""
    return f"s{seed}-x.example.com/v1" if kind == "Gadget" else _TYPES[kind][0]


def plural(kind):
    return _TYPES[kind][1] if kind in _TYPES else f"{kind.lower()}s"


def collection(version, kind, namespace=None):
    return f"/api{'s' * ('/' in version)}/{version}{f'/namespaces/{namespace}' if namespace else ''}/{plural(kind)}"


def _path(obj):
    metadata = obj["metadata"]
    return f"{collection(obj['apiVersion'], obj['kind'], metadata.get('namespace'))}/{metadata['name']}"


class _Connection(ssl.SSLObject):
    def do_handshake(self):
        super().do_handshake()
        if not self.session_reused:
            self.context.session = self.session


class _ResumingContext(ssl.SSLContext):
    """Each proxied watch is a new connection. Resuming a TLS 1.2 session takes a third of a full handshake's CPU."""

    sslobject_class, session = _Connection, None

    def wrap_bio(self, *arguments, **options):
        return super().wrap_bio(*arguments, **options | {"session": self.session})


class Api:
    def __init__(self, plane):
        self.plane, self.name = plane, plane.name
        self._headers = {"Authorization": f"Bearer {plane.tokens['admin']}"}

    async def __aenter__(self):
        tls = _ResumingContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.load_verify_locations(cadata=self.plane.authority.certificate)
        tls.maximum_version = ssl.TLSVersion.TLSv1_2
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls),
            timeout=aiohttp.ClientTimeout(total=None),
            skip_auto_headers=["Accept-Encoding"],
            read_bufsize=2**20,
        )
        # Sending a write twice is for the schedule to decide.
        self.session._retry_connection = False
        return self

    async def __aexit__(self, *_):
        await self.session.close()

    async def request(self, method, path, body=None, content_type="application/json"):
        """None for 404 and 409."""
        data = None if body is None else msgspec.json.encode(body)
        headers = self._headers | {"Content-Type": content_type}
        async with asyncio.timeout(_PATIENCE):
            while True:
                try:
                    async with self.session.request(method, self.plane.url + path, data=data, headers=headers) as reply:
                        text = await reply.read()
                except (aiohttp.ClientError, OSError):
                    pass
                else:
                    if reply.status < 300:
                        return msgspec.json.decode(text)
                    if reply.status in (404, 409):
                        return None
                    if reply.status < 500 and reply.status != 429:
                        raise Refused(f"{method} {path}: {text.decode()}")
                await asyncio.sleep(0.2)

    async def apply(self, obj, field_manager="kubectl"):
        """Waits for the object's type to be served."""
        path = f"{_path(obj)}?fieldManager={field_manager}&force=true"
        async with asyncio.timeout(_PATIENCE):
            while not (made := await self.request("PATCH", path, obj, "application/apply-patch+yaml")):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        return made

    async def get(self, obj):
        return await self.request("GET", _path(obj))

    async def edit(self, obj, change):
        """Merge `change(metadata)` into the metadata of the object with this UID, if it is still there."""
        path = _path(obj)
        while (now := await self.get(obj)) and now["metadata"]["uid"] == obj["metadata"]["uid"]:
            patch = {**change(now["metadata"]), "resourceVersion": now["metadata"]["resourceVersion"]}
            if await self.request("PATCH", path, {"metadata": patch}, "application/merge-patch+json"):
                return

    async def patch(self, obj, patch):
        await self.request("PATCH", _path(obj), patch, "application/merge-patch+json")

    async def delete(self, obj):
        await self.request("DELETE", _path(obj), {"preconditions": {"uid": obj["metadata"]["uid"]}})

    async def try_delete(self, obj, dry_run=False):
        """A plain delete. Returns whether admission let it through."""
        options = {"preconditions": {"uid": obj["metadata"]["uid"]}, "dryRun": ["All"] * dry_run}
        try:
            await self.request("DELETE", _path(obj), options)
        except Refused:
            return False
        return True

    async def force_delete(self, obj):
        """Takes the guard's label off, as often as the daemon puts it back."""
        async with asyncio.timeout(_PATIENCE):
            while not await self.try_delete(obj):
                await self.edit(obj, lambda _: {"labels": {"unwind.dev/held": None}})

    async def revision(self):
        """One etcd holds every type, so all of a cluster's resourceVersions compare with this."""
        return int((await self.request("GET", "/api/v1/podtemplates"))["metadata"]["resourceVersion"])

    async def watch(self, path, version):
        """Events until the stream ends or breaks."""
        url = f"{self.plane.url}{path}?watch=1&allowWatchBookmarks=1&resourceVersion={version}"
        try:
            async with self.session.get(url, headers=self._headers) as reply:
                if reply.status == 200:
                    async for line in reply.content:
                        yield msgspec.json.decode(line)
        except (aiohttp.ClientError, OSError, msgspec.DecodeError):
            return
