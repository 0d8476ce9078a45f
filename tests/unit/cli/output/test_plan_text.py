"""A plan fits one screen, whatever is in it."""

import shlex
import sys

import pytest
from msgspec.structs import replace

from orchestrator.cli.output.layout import wrap
from orchestrator.cli.output.plan_text import PlanText
from orchestrator.cli.output.terminal import printable
from orchestrator.core.model.plan import Blocker, Note
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.tally import tally
from tests.unit.core.world import World


def plain(line):
    return "".join(printable(part if isinstance(part, str) else part[0]) for part in line)


def text(plan, **options):
    return [plain(line) for line in PlanText(plan, **options).lines()]


def crowded(long=""):
    """A Namespace with a long chain, many volumes, one bucket, and objects that are kept, orphaned and needed."""
    world = World()
    world.add("ns/a")
    for n in range(60):
        world.add(f"cm/link{long}{n}", depends_on=f"cm/link{long}{n + 1}" if n < 59 else "")
        world.claim(f"disk{long}{n}")
        world.claim(f"spared{long}{n}", policy="Orphan")
        world.add(f"cm/kept{long}{n}", policy="Retain")
    world.add("bucket/zzz", operated=True, spec={"onDelete": "Erase"})
    return world


@pytest.mark.parametrize("width", [40, 80, 120])
@pytest.mark.parametrize("long", ["", "x" * 200])
@pytest.mark.parametrize("consent", [True, False])
def test_a_huge_plan_fits_the_screen(monkeypatch, width, long, consent):
    monkeypatch.setattr(sys, "argv", ["unwind", "delete", "ns/a"])
    plan = crowded(long).plan("ns/a", delete_data=consent)
    plan = replace(plan, notes=[Note(f"note {'word ' * n}") for n in range(90)])
    lines = text(plan, width=width, clusters={f"c{n}": f"context {long}" for n in range(50)}, remarks=["a remark"])

    assert len(lines) <= 38
    assert max(map(len, lines)) <= width
    assert "a remark" in lines
    if consent:
        danger = lines[lines.index("Destroyed for good") :]
        assert len(danger) <= 11
        assert "/zzz" in danger[1]
        assert any("--full" in line for line in danger[:-2])


def test_what_is_destroyed_stays_by_the_prompt_although_there_is_room_for_more():
    world = World()
    claims = [world.add(f"pvc/disk{n:02}").ref for n in range(20)]
    lines = text(world.plan(*claims, delete_data=True), width=120, remarks=["a remark"])
    assert lines[-11] == "Destroyed for good"
    assert lines[-5] == "  and 15 PersistentVolumeClaims; --full lists all"


def test_the_full_plan_names_every_object():
    plan = crowded().plan("ns/a", delete_data=True)
    whole = "\n".join(text(plan, full=True))
    assert [step.record for step in plan.steps.values() if not step.cascade and step.record.ref not in whole] == []


def test_a_small_plan_names_each_object_and_the_clusters_that_it_only_reads():
    world = World()
    world.add("cm/db")
    world.add("cm/web", depends_on="cm/db")
    world.add("cm/api", depends_on="cm/db")
    lines = text(world.plan("cm/db", "cm/web", "cm/api"), clusters={"hub": "context a", "edge": "context b"})
    assert lines[:7] == [
        "hub: context a",
        "edge (only read): context b",
        "",
        "Order",
        "  1  a/configmap/api",
        "     a/configmap/web",
        "  2  a/configmap/db",
    ]


def test_like_notes_are_said_once_and_what_the_order_says_is_not_repeated():
    world = World()
    for n in range(9):
        world.add(f"cm/child{n}", controller=world.add(f"cm/owner{n}"))
    owners = world.plan(*(f"cm/owner{n}" for n in range(9)))
    assert "Notes" not in text(owners) and "     taking along 9 ConfigMaps" in text(owners)
    assert "  a/configmap/owner0 goes before the parts that it controls: they follow it" in text(owners, full=True)

    lines = text(world.plan(*(f"cm/child{n}" for n in range(9))), width=120)
    assert lines[lines.index("Notes") + 1 :][:2] == [
        "  a/configmap/child0 is controlled by a/configmap/owner0, which stays and may create another"
        " (and 8 more like it)",
        "",
    ]


def test_notes_are_grouped_by_their_topic_and_not_by_their_words():
    world = World()
    world.add("cm/db")
    notes = [Note("a/b is odd"), Note("c/d is odd"), Note("one", "t"), Note("two", "t"), Note("3 more", "t", count=3)]
    lines = text(replace(world.plan("cm/db"), notes=notes))
    assert lines[lines.index("Notes") + 1 :][:4] == ["  a/b is odd", "  c/d is odd", "  one (and 4 more like it)", ""]


def test_the_second_question_fits_a_small_terminal_and_shows_the_rare_type():
    lines = [plain(line) for line in PlanText(crowded().plan("ns/a", delete_data=True), width=80).destruction_lines()]
    assert len(lines) < 24
    assert lines[0] == "This cannot be undone:" and "/zzz" in lines[1]
    assert "PersistentVolumeClaims" in lines[-2] and "--full" in lines[-2]


def test_a_refusal_ends_with_the_command_to_run(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["/bin/kubectl-unwind", "delete", "-l", "a in (b)", "--", "cm"])
    world = World()
    world.add("cm/db")
    world.add("cm/app", depends_on="cm/db")
    last = text(world.plan("cm/db"))[-1]
    assert shlex.split(last) == ["kubectl", "unwind", "delete", "-l", "a in (b)", "--with-dependents", "--", "cm"]


@pytest.mark.parametrize(
    "typed", ["plan -n plan cm/db", "delete --dry-run -n plan cm/db", "delete -n plan cm/db --dry-run=server"]
)
def test_the_command_that_goes_ahead_deletes(monkeypatch, typed):
    monkeypatch.setattr(sys, "argv", ["unwind", *typed.split()])
    world = World()
    world.add("cm/db")
    world.add("cm/app", depends_on="cm/db")
    assert text(world.plan("cm/db"))[-1] == "  unwind delete -n plan cm/db --with-dependents"


def test_a_remedy_that_no_flag_stands_for_is_never_broken():
    world = World()
    world.add("cm/db")
    remedy = f"helm uninstall {'word ' * 30}end"
    plan = replace(world.plan("cm/db"), blockers=[Blocker("", Reason.DENIED, "it is denied", remedy)])
    assert f"    -> {remedy}" in text(plan, width=60)


def test_text_that_is_cut_short_ends_with_a_whole_word():
    assert wrap("whose data is kept for good", 18, 1) == ["whose data is ..."]
    assert wrap("x" * 30, 18, 1) == ["x" * 14 + " ..."]


def test_the_tally_tells_what_is_deleted_from_what_goes_along():
    world = World()
    world.add("ns/a")
    world.add("cm/inert")
    world.claim("disk")
    counts = tally(world.plan("ns/a", delete_data=True).steps.values())
    assert counts.describe("to delete") == "3 objects to delete (2 with data), plus 1 with their Namespace"


def test_a_protected_claim_is_only_refused():
    world = World()
    world.claim("disk", policy="Protect")
    lines = text(world.plan("pvc/disk"))
    assert "Refused" in lines
    assert not {"Orphaned", "Changed first"}.intersection(lines)
