"""Helm charts made of plain manifests, release records written by hand, and a kubelet's part in running hooks."""

import base64
import copy
import gzip
import json

import yaml

from tests.support import manifests as m

_HOOK = "helm.sh/hook"


def hook(obj, events="pre-delete", weight=0, policy=None):
    obj = copy.deepcopy(obj)
    annotations = obj["metadata"].setdefault("annotations", {})
    annotations |= {_HOOK: events, f"{_HOOK}-weight": str(weight)}
    annotations |= {f"{_HOOK}-delete-policy": policy} if policy else {}
    return obj


def marked(obj, release, namespace):
    """The object with the marks that Helm puts on what it installs."""
    obj = copy.deepcopy(obj)
    owner = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
    obj["metadata"].setdefault("annotations", {}).update(owner)
    obj["metadata"].setdefault("labels", {})["app.kubernetes.io/managed-by"] = "Helm"
    return obj


def with_claim_template(statefulset, name="data", **spec):
    statefulset = copy.deepcopy(statefulset)
    statefulset["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": name}, "spec": m.pvc(name, "")["spec"] | spec}]
    return statefulset


def write_chart(folder, *objects):
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "chart", "version": "1.0.0"}))
    (folder / "templates/all.yaml").write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
    return folder


def stored_release(name, storage, *objects, annotations=None, **fields):
    """The Secret of a release's first revision, as anyone with rights in `storage` could write it."""
    hooks, plain = [], []
    for obj in objects:
        if _HOOK in (said := obj.get("metadata", {}).get("annotations", {})):
            order = {"name": obj["metadata"]["name"], "weight": int(said[f"{_HOOK}-weight"])}
            hooks.append({**order, "events": said[_HOOK].split(","), "manifest": yaml.safe_dump(obj)})
        else:
            plain.append(obj)
    release = {"name": name, "namespace": storage, "manifest": yaml.safe_dump_all(plain), "hooks": hooks, **fields}
    packed = base64.b64encode(gzip.compress(json.dumps(release).encode(), 1)).decode()
    labels = {"owner": "helm", "name": name, "version": "1"}
    return m.secret(
        f"sh.helm.release.v1.{name}.v1", storage, {"release": packed}, labels=labels, annotations=annotations
    )


class Kubelet:
    """Ends each Pod as `outcomes` says for its name or its Job's; the real Job controller does the rest.

    An outcome of None leaves the Pod running. `ran` has the names of those that were ended, in order.
    """

    def __init__(self, plane, namespace, controller, **outcomes):
        self.outcomes, self.ran, self._seen, self._api = outcomes, [], set(), plane.client("operator")
        controller(plane, "v1", "Pod", self._reconcile, namespace)

    def _reconcile(self, pod):
        metadata = pod["metadata"]
        name = metadata.get("labels", {}).get("job-name", metadata["name"])
        if metadata["uid"] in self._seen or pod["spec"]["restartPolicy"] == "Always":
            return None
        if (phase := self.outcomes.get(name, "Succeeded")) is None:
            return 0.05
        self._seen.add(metadata["uid"])
        self.ran.append(name)
        path = f"{self._api.path(pod)}/status"
        self._api.request("PATCH", path, {"status": {"phase": phase}}, "application/merge-patch+json")
        return None
