"""A custom type that can be listed only through its conversion webhook."""

import base64
import contextlib
import threading

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import https_backend
from tests.support.cluster import install_crds


@contextlib.contextmanager
def hanging_conversion(plane, namespace):
    """Stores one object, and yields the name of its type. The webhook answers nothing until the block ends."""
    crd, over = m.crd(group := f"{m.unique()}.example.com", "Gadget"), threading.Event()
    install_crds(plane, crd)
    plane.api.apply(m.manifest(f"{group}/v1", "Gadget", "stored", namespace))
    with https_backend(plane, lambda *_: over.wait()) as port:
        [stored] = crd["spec"]["versions"]
        authority = base64.b64encode(plane.authority.certificate.encode()).decode()
        client = {"url": f"https://127.0.0.1:{port}/", "caBundle": authority}
        spec = {
            "versions": [stored, {**stored, "name": "v2", "storage": False}],
            "conversion": {
                "strategy": "Webhook",
                "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]},
            },
        }
        plane.api.patch(crd, {"spec": spec})
        try:
            wait_for(lambda: f"{group}/v2" in str(plane.api.request("GET", "/apis")), "the new version")
            yield crd["metadata"]["name"]
        finally:
            plane.api.patch(crd, {"spec": {"conversion": None}})
            over.set()
