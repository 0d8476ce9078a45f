"""Which clusters a run waits for while they are being read."""

import json

import pytest

from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.engine.cache.cluster import ClusterOptions
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.monitor import Monitor
from orchestrator.kube.credentials import from_kubeconfig
from tests.unit.core.world import World

_KUBECONFIG = {
    "current-context": "hub",
    "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "hub"}}],
    "clusters": [{"name": "hub", "cluster": {"server": "https://127.0.0.1:1"}}],
    "users": [{"name": "hub", "user": {"token": "unused"}}],
}


@pytest.mark.parametrize("contact", list(Contact))
async def test_only_a_teardown_goes_on_and_only_past_a_known_cluster_that_it_does_not_touch(tmp_path, contact):
    (path := tmp_path / "kubeconfig").write_text(json.dumps(_KUBECONFIG))
    # Never entered, so it connects to nothing, and a cluster without an error counts as being read.
    clusters = ClusterSet(await from_kubeconfig(str(path), None), ClusterOptions(), Monitor())
    clusters._create("edge")
    clusters.graph.set_cluster(ClusterView("hub", error="not reading"))
    clusters.graph.set_cluster(ClusterView("edge", contact))
    clusters._views_stale.clear()

    world = World()
    world.add("cm/alone")
    world.add("edge:cm/user", depends_on="hub:" + world.add("cm/needed").ref)
    assert clusters.is_settled(world.state("cm/alone", teardown="t").clusters) == (contact is Contact.READY)
    assert not clusters.is_settled(world.state("cm/needed", teardown="t").clusters)
    assert not clusters.is_settled(world.state("cm/alone").clusters)
