import pytest

from tests.support import manifests as m
from tests.support.cluster import install_crds

GROUP = "remedies.example.com"
PACK = """
name: gadgets
types:
  - kinds: [Gadget]
    needs: [{path: spec.secretName, kind: Secret}, {path: spec.configName, kind: ConfigMap, strength: Vital}]
    protection: [{path: spec.protected}]
    paused: [{when: [{path: spec.paused, equals: true}], resume: {spec: {paused: false}}}]
"""


@pytest.fixture(scope="module")
def _gadgets(hub):
    install_crds(hub, m.crd(GROUP, "Gadget"))


@pytest.fixture
def gadget(hub, ns, _gadgets):
    """Creates a custom resource, which the pack in `packs` describes."""

    def create(name, finalizers=None, **spec):
        return hub.api.apply(m.manifest(f"{GROUP}/v1", "Gadget", name, ns, spec=spec, finalizers=finalizers))

    return create


@pytest.fixture
def packs(tmp_path):
    (tmp_path / "pack.yaml").write_text(PACK)
    return "--packs", tmp_path / "pack.yaml"
