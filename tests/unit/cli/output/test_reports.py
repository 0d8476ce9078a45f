"""What `why`, `history` and `restore` print."""

import pytest

from orchestrator.cli.commands.history import receipt_lines
from orchestrator.cli.commands.restore import plan_lines
from orchestrator.cli.commands.why import explanation_lines
from orchestrator.core.explain.causes import Cause, Explanation, State, Why
from orchestrator.engine.backup.format import BackupEntry, Fate, Outcome, Receipt, now
from orchestrator.engine.backup.reading import Saved
from orchestrator.engine.restore.items import Item, Move
from orchestrator.engine.restore.plan import RestorePlan
from tests.support import manifests as m
from tests.unit.cli.output.test_plan_text import plain


def test_only_the_last_of_siblings_is_drawn_as_the_last():
    def cause(message, *causes, remedy=""):
        return Cause("ref", Why.WAITS, message, remedy, causes=causes)

    causes = (cause("a", cause("b", remedy="mend b"), cause("c")), cause("d", cause("e")))
    assert list(map(plain, explanation_lines(Explanation("ref", State.WAITING, causes)))) == [
        "ref: Waiting",
        "├─ a",
        "│  ├─ b",
        "│  │  -> mend b",
        "│  └─ c",
        "└─ d",
        "   └─ e",
    ]


@pytest.mark.parametrize(
    ("result", "said"),
    [("done", "everything came back"), ("incomplete", "did not come back"), ("", "not known to have finished")],
)
def test_a_receipt_says_how_its_last_restore_ended(result, said):
    def restore_lines(**fields):
        lines = map(plain, receipt_lines(Receipt(1, "run", [], now(), **fields)))
        return [line for line in lines if "restore" in line.lower()]

    [line] = restore_lines(restored_at=now(), restore_result=result)
    assert line.endswith(said)
    assert restore_lines() == []


@pytest.mark.parametrize("fate", [Fate.ABANDONED, Fate.DELETED, Fate.KEPT])
def test_an_undo_says_what_the_run_did_with_the_object(fate):
    entry = BackupEntry("a/configmap/x", "uid", "configmaps", 0, Fate.DELETED, unexplained=True)
    plan = RestorePlan([Item(Saved("hub", entry, m.configmap("x", "a")), Move.CREATE)], [])
    receipt = Receipt(1, "run", [], now(), result="done", objects=[Outcome(entry.ref, entry.uid, fate)])
    said = " ".join(map(plain, plan_lines(receipt, plan)))
    assert ("start their controller" in said) == (fate is Fate.ABANDONED)
    assert ("their finalizers destroyed" in said) == (fate is not Fate.ABANDONED)
    assert ("This run deleted nothing" in said) == (fate is Fate.KEPT)
