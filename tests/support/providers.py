"""Stand-ins for other tools' controllers. Each follows its tool's rules, and works only while what it needs exists."""

import base64
import secrets
import time
from datetime import UTC, datetime

from orchestrator.sandbox.client import named
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.sandbox.controller import remove_finalizer, terminating

_AGAIN = 0.1


def install(plane, manifest):
    """Create an object with its status, as its controller would have left it."""
    obj = plane.api.apply(manifest)
    if not manifest.get("status", {}).items() <= obj.get("status", {}).items():
        obj = plane.api.patch(obj, {"status": manifest["status"]}, "status")
    return obj


def _annotation(obj, key):
    return obj["metadata"].get("annotations", {}).get(key)


class StandIn:
    """Call it to reconcile. `needs` are objects without which, whole and not terminating, it does nothing."""

    def __init__(self, plane, needs=()):
        self.api = plane.client("operator")
        self.needs = list(needs)
        self._deadlines = {}

    def __call__(self, obj):
        if not all((found := self.api.find(need)) and not terminating(found) for need in self.needs):
            return _AGAIN
        if not terminating(obj):
            return self.live(obj)
        # The delay lets a wrong order show.
        if not self.elapsed(obj, "clean-up", 0.2) or not self.finalize(obj):
            return _AGAIN
        for finalizer in obj["metadata"].get("finalizers", [])[:1]:
            remove_finalizer(self.api, obj, finalizer)
        return None

    def live(self, obj):
        return None

    def finalize(self, obj):
        return True

    def elapsed(self, obj, what, seconds):
        now = time.monotonic()
        return now >= self._deadlines.setdefault((obj["metadata"]["uid"], what), now + seconds)


class Provider(StandIn):
    """`cloud` maps a name to its resource. Changes take `delay` seconds, and are ignored once terminating."""

    def __init__(self, plane, cloud=None, delay=0, needs=()):
        super().__init__(plane, needs)
        self.cloud = {} if cloud is None else cloud
        self._delay = delay

    def live(self, obj):
        name, wanted = obj["metadata"]["name"], self.protection(obj)
        created = name not in self.cloud
        if created:
            self.cloud[name] = {"protected": wanted, "password": secrets.token_bytes(24)}
        elif self.cloud[name]["protected"] != wanted:
            if not self.elapsed(obj, obj["metadata"]["generation"], self._delay):
                return _AGAIN
            self.cloud[name]["protected"] = wanted
        self.report(obj, self.cloud[name], created)
        return None

    def finalize(self, obj):
        name = obj["metadata"]["name"]
        if name in self.cloud and self.deletes(obj):
            if self.cloud[name]["protected"]:
                return False
            del self.cloud[name]
        return True

    def protection(self, obj):
        return False

    def report(self, obj, resource, created):
        pass


class Crossplane(Provider):
    def protection(self, obj):
        return obj["spec"]["forProvider"].get("deletionProtection", False)

    def deletes(self, obj):
        policies = obj["spec"].get("managementPolicies", ["*"])
        by_default = "namespace" in obj["metadata"] or obj["spec"].get("deletionPolicy", "Delete") == "Delete"
        return "Delete" in policies or ("*" in policies and by_default)

    def report(self, obj, resource, created):
        status = {"conditions": [_condition("Ready", "2030-01-01T00:00:00Z")]}
        if "deletionProtection" in obj["spec"]["forProvider"]:
            status["atProvider"] = {"deletionProtection": resource["protected"]}
        self.publish(obj, {"password": base64.b64encode(resource["password"]).decode()} if created else {})
        self.api.patch(obj, {"status": status}, "status")

    def publish(self, obj, data):
        """The password is revealed only at creation. The Secret is taken over only if it is a connection Secret."""
        if reference := obj["spec"].get("writeConnectionSecretToRef"):
            secret = m.secret(**reference, owner=obj, controller=True, type="connection.crossplane.io/v1alpha1")
            if not (found := self.api.find(secret)):
                self.api.create({**secret, "data": data})
            elif found["type"] == secret["type"] and not found["metadata"].get("ownerReferences"):
                self.api.patch(found, {"metadata": secret["metadata"]})


class StubbornCrossplane(Crossplane):
    """Links its connection Secret again at the last moment."""

    def finalize(self, obj):
        if len(obj["metadata"]["finalizers"]) > 1:
            return False
        self.publish(obj, {})
        return super().finalize(obj)


class Ack(Provider):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._reported = set()

    def protection(self, obj):
        return obj["spec"].get("deletionProtection", False)

    def deletes(self, obj):
        return _annotation(obj, "services.k8s.aws/deletion-policy") in (None, "delete")

    def report(self, obj, resource, created):
        if (key := (obj["metadata"]["uid"], obj["metadata"]["generation"])) not in self._reported:
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            self.api.patch(obj, {"status": {"conditions": [_condition("ACK.ResourceSynced", now)]}}, "status")
            self._reported.add(key)


class ConfigConnector(Provider):
    """Abandons a resource whose CRD is terminating. Google Cloud destroys an instance's databases with it."""

    def live(self, obj):
        super().live(obj)
        self.cloud[obj["metadata"]["name"]]["parent"] = obj["spec"].get("instanceRef", {}).get("name")

    def finalize(self, obj):
        resource = f"{obj['kind'].lower()}s.{obj['apiVersion'].partition('/')[0]}"
        if terminating(self.api.get(named("apiextensions.k8s.io/v1", "CustomResourceDefinition", resource))):
            return True
        for name, child in list(self.cloud.items()):
            if child.get("parent") == obj["metadata"]["name"] and self.deletes(obj):
                del self.cloud[name]
        return super().finalize(obj)

    def deletes(self, obj):
        return _annotation(obj, "cnrm.cloud.google.com/deletion-policy") != "abandon"


class Azure(Provider):
    def deletes(self, obj):
        return _annotation(obj, "serviceoperator.azure.com/reconcile-policy") not in ("skip", "detach-on-delete")


def _condition(type, when):
    return {"type": type, "status": "True", "reason": "Available", "lastTransitionTime": when}


class Composer(StandIn):
    """Creates and links each of `parts` for as long as the composite lives."""

    def __init__(self, plane, parts):
        super().__init__(plane)
        self._parts = parts

    def live(self, obj):
        for part in self._parts:
            now = self.api.find(obj)
            if not now or terminating(now) or _annotation(now, "crossplane.io/paused") == "true":
                return None
            found = self.api.find(part)
            owners = {"ownerReferences": [m.owner_reference(obj, controller=True)]}
            if not found:
                self.api.apply({**part, "metadata": {**part["metadata"], **owners}})
            elif not found["metadata"].get("ownerReferences"):
                self.api.patch(found, {"metadata": owners})
        return 0.3


class Binder(StandIn):
    """A claim's finalizer deletes its composite."""

    def finalize(self, obj):
        reference = obj["spec"]["resourceRef"]
        self.api.delete(named(reference["apiVersion"], reference["kind"], reference["name"]))
        return True


class ComposedUsages(StandIn):
    def finalize(self, obj):
        by = obj["spec"]["by"]
        return not self.api.find(
            named(by["apiVersion"], by["kind"], by["resourceRef"]["name"], obj["metadata"]["namespace"])
        )


def _is_marked(applier, obj):
    wanted = p.mark(applier, obj)["metadata"]
    return all(marks.items() <= obj["metadata"].get(where, {}).items() for where, marks in wanted.items())


class Flux(StandIn):
    """Prunes a whole inventory at once and does not wait. With `remote`, it does so there.

    A Kustomization prunes only what has its labels. An uninstall, as Helm 3's does, reads nothing on the live objects.
    """

    def __init__(self, plane, needs=(), remote=None):
        super().__init__(plane, needs)
        self._target = remote.client("operator") if remote else self.api

    def finalize(self, obj):
        spec = obj["spec"]
        if spec.get("prune", True) and not spec.get("suspend"):
            for found in filter(None, map(self._target.find, p.listed(obj))):
                if obj["kind"] == "HelmRelease" or _is_marked(obj, found):
                    self._target.delete(found)
        return True


class Argo(StandIn):
    """Deletes the highest wave of what it tracks, waits for it, and goes on.

    As before version 3.4, it ignores an Application's own Delete=false.
    """

    def finalize(self, obj):
        waves = []
        for resource in filter(None, map(self.api.find, p.listed(obj))):
            option = _annotation(resource, "argocd.argoproj.io/sync-options")
            approved = _annotation(obj, "argocd.argoproj.io/deletion-approved") or ""
            if option == "Delete=confirm" and approved < obj["metadata"]["deletionTimestamp"]:
                return False
            if option != "Delete=false" and _is_marked(obj, resource):
                waves.append((int(_annotation(resource, "argocd.argoproj.io/sync-wave") or 0), resource))
        for wave, resource in waves:
            if wave == max(wave for wave, _ in waves):
                self.api.delete(resource)
        return not waves


class ApplicationSets(StandIn):
    """Unlinks the Applications of a set whose policy does not allow deleting them."""

    def finalize(self, obj):
        if obj["spec"]["syncPolicy"]["applicationsSync"] in ("create-only", "create-update"):
            for application in self.api.list(obj["apiVersion"], "Application", obj["metadata"]["namespace"]):
                self.api.patch(application, {"metadata": {"ownerReferences": None}})
        return True


class Kapp(StandIn):
    """Deletes those of `candidates` that have the App's marks, unless the App has noopDelete."""

    def __init__(self, plane, candidates, needs=()):
        super().__init__(plane, needs)
        self._candidates = candidates

    def finalize(self, obj):
        for found in filter(None, map(self.api.find, self._candidates)):
            if _is_marked(obj, found) and not obj["spec"].get("noopDelete"):
                self.api.delete(found)
        return True


class UsageWebhook:
    """Refuses with 409 while a Usage names the object, and for `lag` further requests, as a stale cache would."""

    def __init__(self, plane, lag):
        self._api, self._lag = plane.client("operator"), lag
        self.refusals = 0

    def __call__(self, _path, review):
        metadata = review["request"]["oldObject"]["metadata"]
        usages = self._api.list(p.USAGE.api_version, "Usage", metadata["namespace"])
        used = any(usage["spec"]["of"]["resourceRef"]["name"] == metadata["name"] for usage in usages)
        allowed = not used and self.refusals >= self._lag
        self.refusals += not (used or allowed)
        status = {"code": 409, "message": "This resource is in-use by 1 usage(s)"}
        response = {"uid": review["request"]["uid"], "allowed": allowed, "status": status}
        return {"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response}
