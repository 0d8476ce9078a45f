"""From a graph to boxes and lines."""

import random
from itertools import combinations, pairwise

import pytest

from orchestrator.daemon.api.diagram.grouping import MOST_BOXES, fold
from orchestrator.daemon.api.diagram.layout import BOX_HEIGHT, BOX_WIDTH, Outline, place
from orchestrator.daemon.api.diagram.snapshot import Snapshot, snapshot_graph, snapshot_plan
from tests.unit.core.world import World


def laid_out(snapshot, focus=""):
    """Checks what holds for every picture."""
    folded = fold(snapshot, focus)
    placed = place(folded.outline)
    assert sorted(id for group in folded.boxes.values() for id in group.members) == sorted(snapshot.records)
    assert focus or len(folded.boxes) <= MOST_BOXES
    for (x1, y1), (x2, y2) in combinations(placed.boxes.values(), 2):
        assert abs(x1 - x2) > BOX_WIDTH or abs(y1 - y2) > BOX_HEIGHT
    lanes = {lane.cluster: lane for lane in placed.lanes}
    for box, (x, _) in placed.boxes.items():
        (lane,) = {lanes[snapshot.records[id].cluster] for id in folded.boxes[box].members}
        assert lane.x < x - BOX_WIDTH / 2 < x + BOX_WIDTH / 2 < lane.x + lane.width
    assert all(a[1] < b[1] for points in placed.lines.values() for a, b in pairwise(points))
    return folded, placed


def titles(folded, placed):
    return [folded.boxes[box].title for box in sorted(placed.boxes, key=lambda box: placed.boxes[box][::-1])]


async def test_five_thousand_objects_fold_by_when_they_go():
    world = World()
    for layer in range(10):
        for number in range(500):
            world.add(f"cm/c{layer}-{number}", depends_on=f"cm/c{layer + 1}-{number}" if layer < 9 else "")
    snapshot = await snapshot_graph(world.graph, "", "")
    folded, placed = laid_out(snapshot)
    assert titles(folded, placed) == ["500 configmaps"] * 10
    assert [(bundle.count, bundle.reason) for bundle in folded.bundles.values()] == [(500, "unwind.dev/depends-on")] * 9
    assert {"c3-7", "c4-7", "c5-7", "499 configmaps"} < set(titles(*laid_out(snapshot, "hub/c4-7")))


async def test_a_long_chain_folds_into_bands():
    world = World()
    for number in range(2000):
        world.add(f"cm/c{number}", depends_on=f"cm/c{number + 1}")
    assert titles(*laid_out(await snapshot_graph(world.graph, "", ""))) == ["200 configmaps"] * 10


@pytest.mark.parametrize("seed", range(40))
async def test_any_graph_can_be_drawn_cycles_included(seed):
    world, chance = World(), random.Random(seed)
    size = chance.choice([1, 4, 12, 30, 60, 300])
    kinds = ("cm", "secret", "deploy")
    refs = [f"{chance.choice(['hub', 'edge'])}:n{chance.randrange(3)}/{chance.choice(kinds)}/o{n}" for n in range(size)]
    for number, ref in enumerate(refs):
        pool = refs if seed % 2 else refs[: number + 1]
        world.add(ref, depends_on=",".join(chance.choices(pool, k=chance.randrange(3))))
    laid_out(await snapshot_graph(world.graph, "", ""))


async def test_a_plan_is_drawn_in_its_own_order_and_keeps_its_shape_as_it_goes():
    world = World()
    world.add("ns/a")
    db = world.add("cm/db")
    app = world.add("deploy/app", depends_on="cm/db")
    world.add("pod/child", controller=app)
    snapshot = await snapshot_plan(world.graph, world.plan("ns/a", "cm/db"), {}, Snapshot())
    before = laid_out(snapshot)
    assert titles(*before) == ["app", "child", "db", "a"]

    world.graph.remove(app.id)
    world.graph.remove("hub/child")
    snapshot = await snapshot_plan(world.graph, world.plan("ns/a", "cm/db"), {}, snapshot)
    assert laid_out(snapshot)[1].boxes == before[1].boxes
    assert [snapshot.state(world.graph, record.id, ()) for record in (app, db)] == ["Gone", "Waiting"]


async def test_what_stood_in_a_forgotten_cluster_is_not_called_gone():
    world = World()
    world.add("cm/db")
    app = world.add("edge:cm/app", depends_on="hub:cm/db")
    snapshot = await snapshot_graph(world.graph, "", "")
    world.graph.remove_cluster("edge")
    assert snapshot.state(world.graph, app.id, ()) == "Unknown"


@pytest.mark.parametrize("seed", range(10))
def test_a_tree_is_drawn_without_crossings(seed):
    chance = random.Random(seed)
    lines = [(str(chance.randrange(number)), str(number)) for number in range(1, 25)]
    boxes = [(str(number), "hub") for number in range(25)]
    at = place(Outline(tuple(chance.sample(boxes, 25)), tuple(chance.sample(lines, 24)))).boxes
    for (a, b), (c, d) in combinations(lines, 2):
        assert at[a][1] != at[c][1] or (at[a][0] - at[c][0]) * (at[b][0] - at[d][0]) >= 0
