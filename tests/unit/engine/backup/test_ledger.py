from pathlib import Path

import pytest

from orchestrator.engine.backup.format import DeletedBy, Fate, Receipt, now
from orchestrator.engine.backup.ledger import Ledger
from orchestrator.engine.backup.reading import parse_receipt
from orchestrator.engine.backup.summary import PastRun, sum_up
from tests.support import manifests as m
from tests.unit.packs.world import World, terminating

HOLD = ["example.com/hold"]


class Run:
    """A ledger that follows a world, with a plan for these targets."""

    def __init__(self, world, *targets, earlier=()):
        self.world = world
        self.ledger = Ledger(world.graph, earlier).__enter__()
        for step in world.plan(*targets, delete_data=True).plan.steps.values() if targets else ():
            self.ledger.take(step)

    def send(self, obj):
        id = self.world.record(obj).id
        self.ledger.sending(id)
        return id

    def outcomes(self):
        return {each.ref.rpartition("/")[2]: each for each in self.ledger.outcomes(knows_untouched=True)}

    def fates(self):
        return {name: each.fate for name, each in self.outcomes().items()}


@pytest.fixture
def world():
    return World(m.namespace("shop"))


def test_only_what_went_after_the_runs_own_delete_is_the_runs(world):
    namespace = m.namespace("shop")
    early, late = (world.add(m.configmap(name, "shop")) for name in ("early", "late"))
    run = Run(world, namespace)
    world.remove(early)
    run.send(namespace)
    world.remove(late, namespace)
    assert run.fates() == {"shop": Fate.DELETED, "early": Fate.GONE, "late": Fate.DELETED}
    assert run.outcomes()["early"].untouched


def test_a_delete_that_came_too_late_or_was_never_answered_claims_nothing(world):
    late, unanswered = (world.add(m.pvc(name, "shop")) for name in ("late", "unanswered"))
    run = Run(world, late, unanswered)
    id = run.send(late)
    run.send(unanswered)
    world.remove(late)
    run.ledger.refused(id)
    assert run.fates() == {"late": Fate.GONE, "unanswered": Fate.PENDING}
    assert not run.outcomes()["late"].destroys


def test_a_part_is_the_runs_even_if_the_collector_is_quicker(world):
    owner = world.add(m.configmap("owner", "shop"))
    part = world.add(m.configmap("part", "shop", owner=owner))
    run = Run(world, owner)
    run.send(owner)
    id = run.send(part)
    world.remove(owner, part)
    run.ledger.refused(id)
    assert run.fates() == {"owner": Fate.DELETED, "part": Fate.DELETED}


def test_an_unknown_object_counts_as_data(world):
    widget = world.add(m.manifest("acme.io/v1", "Widget", "w", "shop", finalizers=HOLD))
    run = Run(world, m.namespace("shop"))
    run.send(widget)
    world.remove(widget)
    receipt = Receipt(1, "run", [], now(), result="kept", objects=[run.outcomes()["w"]])
    sum_up(receipt)
    assert HOLD[0] in receipt.objects[0].destroys
    assert receipt.summary == "Finished, with exceptions: 1 deleted (data destroyed in 1)"
    assert PastRun(receipt).matches("WIDGET.acme") and not PastRun(receipt).matches("gadget")


def test_an_earlier_releases_receipt_gets_a_summary():
    receipt = parse_receipt((Path(__file__).parent / "version-1/receipt.json").read_bytes(), "old")
    assert receipt.summary == "Finished: 2 deleted"


def test_a_later_process_knows_what_it_cannot_know(world):
    sure, unsure, later = (world.add(m.configmap(n, "shop", finalizers=HOLD)) for n in ("sure", "unsure", "later"))
    first = Run(world, sure, unsure, later)
    first.ledger.accepted(first.send(sure))
    written = first.ledger.outcomes(knows_untouched=False)
    assert first.fates()["sure"] is Fate.TERMINATING
    world.remove(sure, unsure)
    second = Run(world, later, earlier=written)
    world.add(terminating(later))
    assert {name: (each.fate, each.deleted_by, each.time) for name, each in second.outcomes().items()} == {
        "sure": (Fate.DELETED, DeletedBy.RUN, None),
        "unsure": (Fate.DELETED, DeletedBy.UNKNOWN, None),
        "later": (Fate.TERMINATING, DeletedBy.OTHERS, None),
    }


def test_a_ledger_hears_nothing_once_it_has_stopped_following(world):
    settings = world.add(m.configmap("settings", "shop"))
    run = Run(world, settings)
    run.ledger.__exit__()
    world.remove(settings)
    assert run.fates() == {"settings": Fate.PENDING}

    with run.ledger:
        assert run.fates() == {"settings": Fate.GONE}
