"""What the replies to Unwind's own writes put in the graph."""

from orchestrator.engine.cache.cluster import ClusterOptions
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.writes import Writes
from orchestrator.engine.monitor import Monitor
from orchestrator.engine.resources import CONFIG_MAPS
from orchestrator.kube.credentials import from_kubeconfig
from tests.support import manifests as m


async def test_an_object_created_beside_another_kind_enters_the_graph_as_its_own(hub, ns, kubeconfig):
    hub.api.create(m.secret("record", ns))
    credentials = await from_kubeconfig(str(kubeconfig()), None)
    async with ClusterSet(credentials, ClusterOptions(), Monitor()) as clusters:
        await clusters.settle()
        secret = clusters.graph.find("hub", ("", "Secret"), ns, "record")
        await Writes(clusters).create("hook", secret, CONFIG_MAPS, m.configmap("made", ns), "a hook", lambda: None)
        assert clusters.graph.find("hub", ("", "Secret"), ns, "made") is None
        assert clusters.graph.find("hub", ("", "ConfigMap"), ns, "made") is not None
