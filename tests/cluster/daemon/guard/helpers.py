"""Looking at the guard from outside."""

import socket

from orchestrator.sandbox.errors import ApiError
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import API_VERSION

LABEL = "unwind.dev/held"
PROTECT = {"unwind.dev/policy": "Protect"}
ORDERED = {"unwind.dev/ordered": "true"}
ADMISSION = "admissionregistration.k8s.io/v1"
POLICY, BINDING, WEBHOOK = (
    m.named(ADMISSION, kind, "unwind-guard")
    for kind in ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingWebhookConfiguration")
)


def is_held(plane, obj):
    metadata = plane.api.get(obj)["metadata"]
    return metadata.get("labels", {}).get(LABEL) == metadata["uid"]


def note(plane, obj, instance="unwind"):
    return plane.api.get(obj)["metadata"].get("annotations", {}).get(f"held.unwind.dev/{instance}", "")


def wait_held(plane, *objects, held=True):
    for obj in objects:
        what = f"{obj['kind']} {obj['metadata']['name']} to be {'held' if held else 'free'}"
        wait_for(lambda obj=obj: is_held(plane, obj) == held, what)


def wait_free(plane, *objects):
    wait_held(plane, *objects, held=False)


def denial(plane, obj):
    """What a dry run is told, or nothing if it is let through."""
    try:
        plane.api.request("DELETE", plane.api.path(obj), {"dryRun": ["All"]})
    except ApiError as error:
        return str(error)
    return ""


def wait_denied(plane, *objects):
    """The API server takes up to a second to enforce a new policy."""
    for obj in objects:
        wait_for(lambda obj=obj: "denied request" in denial(plane, obj), f"{obj['metadata']['name']} to be denied")


def teardown_of(plane, obj):
    return m.named(API_VERSION, "Teardown", plane.api.get(obj)["metadata"]["uid"])


def webhook_settings():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
    return {"guard": "Enforce", "webhookListen": address, "webhookUrl": f"https://{address}"}


def wait_deferring(plane, namespace):
    """Until the API server both denies and calls the webhook. Leaves nothing behind in the ordered `namespace`."""
    db = plane.api.apply(m.configmap(m.unique("canary"), namespace))
    app = plane.api.apply(m.configmap(m.unique("canary"), namespace, depends_on=f"cm/{db['metadata']['name']}"))
    wait_denied(plane, db)
    queued = teardown_of(plane, db)

    def deferred():
        try:
            plane.api.delete(db)
        except ApiError:
            return plane.api.find(queued)

    wait_for(deferred, "a delete to be deferred")
    plane.api.delete(queued)
    plane.api.delete(app)
    # If the daemon hears of the dependent before the cancellation, it deletes the canary.
    wait_for(lambda: LABEL not in (plane.api.find(db) or db)["metadata"].get("labels", ()), "the canary to be free")
