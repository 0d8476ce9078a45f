"""The daemon as a process, and the objects that it runs."""

import json

import yaml

from orchestrator.sandbox.kubeconfig import kubeconfig_text
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import install_crds
from tests.support.paths import ROOT

API_VERSION = "unwind.dev/v1alpha1"
CRD_FOLDER = ROOT / "deploy" / "crds"


def install_unwind(plane, keep=True):
    """Unwind's CRDs, and the role that lets everyone read its policies. On a shared plane they stay for the session."""
    definitions = [yaml.safe_load(path.read_text()) for path in sorted(CRD_FOLDER.glob("*s.yaml"))]
    for obj in yaml.safe_load_all((ROOT / "deploy" / "manifests" / "unwind.yaml").read_text()):
        if keep and obj and obj["metadata"]["name"] == "unwind-policy-reader":
            plane.client("installer").apply(obj)
    return install_crds(plane, *definitions, keep=keep)


class Daemon:
    """A running `unwind serve`. `process` is its Background."""

    def __init__(self, process, namespace):
        self.process, self.namespace = process, namespace

    def logs(self, event=None):
        lines = [json.loads(line) for line in self.process.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if event in (None, line["event"])]

    def wait_for_log(self, event, timeout=60):
        self.process.wait_for_output(f'"event": "{event}"', timeout)
        return wait_for(lambda: self.logs(event), f"a whole {event} line")[-1]

    def wait_for_write(self, verb, ref):
        """The first logged write with this verb to an object. The line follows the reply, so it may trail the event."""

        def lines():
            return [line for line in self.logs("write") if line["verb"] == verb and line["ref"] == ref]

        return wait_for(lines, f"the log to say {verb} {ref}")[0]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.wait_for_log('listening')['port']}"


def teardown(*targets, name=None, **spec):
    """A manifest. A target is a reference, or an item of spec.targets."""
    items = [{"ref": target} if isinstance(target, str) else target for target in targets]
    return m.manifest(API_VERSION, "Teardown", name or m.unique(), spec={"targets": items, **spec})


def wait_phase(plane, obj, phase, timeout=60):
    """The Teardown's status, once it has this phase for its present spec."""
    seen = {}

    def reached():
        now = plane.api.get(obj)
        seen.update(now.get("status", {}))
        return seen.get("phase") == phase and seen["observedGeneration"] == now["metadata"]["generation"] and now

    try:
        return wait_for(reached, f"phase {phase}", timeout=timeout)["status"]
    except Exception as error:
        raise AssertionError(f"{error}; its status is {seen}") from None


def condition(plane, obj, type):
    return next(
        (each for each in plane.api.get(obj).get("status", {}).get("conditions", ()) if each["type"] == type), {}
    )


def register(hub, namespace, context, name="edge", **spec):
    """Create a RemoteCluster and its Secret, from a Context or a kubeconfig's text, and return the former."""
    text = context if isinstance(context, str) else kubeconfig_text({name: context})
    hub.api.apply(m.secret(f"{name}-kubeconfig", namespace, {"kubeconfig": text}))
    source = {"namespace": namespace, "name": f"{name}-kubeconfig"}
    return hub.api.apply(m.manifest(API_VERSION, "RemoteCluster", name, spec={"kubeconfigSecretRef": source, **spec}))
