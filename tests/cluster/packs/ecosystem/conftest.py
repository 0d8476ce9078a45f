import os

import pytest

from tests.support import providers_manifests as p
from tests.support.cluster import install_crds
from tests.support.providers import install


@pytest.fixture(scope="module")
def definitions(request):
    """CRDs for kinds: the real ones where the ecosystem folder is given and has them, else schemaless ones."""
    ecosystem = request.getfixturevalue("ecosystem") if os.environ.get("UNWIND_ECOSYSTEM") else None
    return lambda *kinds: [kind.crd(ecosystem) for kind in kinds]


@pytest.fixture(scope="module")
def served(hub, request, definitions):
    """Serves the module's KINDS on the hub until the module ends."""
    install_crds(hub, *definitions(*request.module.KINDS))


@pytest.fixture
def create(hub, order):
    """Creates an object with its status, and tracks it."""

    def create(manifest, plane=hub):
        obj = install(plane, manifest)
        order.track(plane, obj)
        return obj

    return create


@pytest.fixture
def deploy(hub, create):
    """Creates an applier, and marks what it lists as its tool would. Those objects are on `plane`."""

    def deploy(applier, plane=hub):
        for obj in p.listed(applier):
            plane.api.patch(obj, p.mark(applier, obj))
        return create(applier)

    return deploy


@pytest.fixture
def run(hub, controller):
    """Runs a stand-in for a kind, and returns it."""

    def run(kind, stand_in, plane=hub):
        controller(plane, kind.api_version, kind.kind, stand_in)
        return stand_in

    return run
