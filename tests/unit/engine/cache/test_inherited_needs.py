from orchestrator.core.model.links import Relation
from orchestrator.engine.cache.inherited_needs import InheritedNeeds
from tests.unit.core.world import World


def test_a_pod_inherits_its_owners_needs_except_for_its_own_controllers():
    world = World()
    world.add("secret/key")
    owner = world.add("widget/db", depends_on="deploy/engine, secret/key")
    pod = world.add("pod/engine-0", controller=world.add("deploy/engine", controller=owner))

    InheritedNeeds(world.graph).hand_down(owner)

    edges = world.graph.edges(world.graph.records[pod.id])
    assert [edge.target.name for edge in edges if edge.link.relation is Relation.NEEDS] == ["key"]
