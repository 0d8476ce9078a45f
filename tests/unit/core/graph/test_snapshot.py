"""A snapshot shows the graph as it was, whatever happens to the graph."""

from orchestrator.core.model.request import Request
from orchestrator.core.planner.make_plan import make_plan


def test_each_snapshot_plans_as_the_graph_did_when_it_was_taken(world):
    world.add("ns/a")
    db, app = world.add("cm/db"), world.add("cm/app", depends_on="cm/db")
    world.add("cm/cron", depends_on="cm/db")
    request = Request(world.targets("ns/a"))

    def plan(graph):
        return make_plan(graph, request).as_json(), sorted(graph.records)

    with world.graph.snapshot() as first:
        before = plan(world.graph)
        world.graph.remove(app.id)
        with world.graph.snapshot() as second:
            between = plan(world.graph)
            world.add("cm/late", depends_on="cm/db")
            world.change(db, finalizers=("example.com/x",))
            world.view("edge", error="down")
            assert (plan(first), plan(second)) == (before, between)
            assert not first.clusters["edge"].error
    assert before != between != plan(world.graph)
