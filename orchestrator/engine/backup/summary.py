"""Sums up a receipt, and searches receipts, in the same way for `unwind history` and the API. No I/O."""

from collections import Counter

import msgspec

from orchestrator.engine.backup.format import UNFINISHED, Fate, Receipt, Summary

_ENDINGS = {
    "done": "Finished",
    "kept": "Finished, with exceptions",
    "submitted": "Submitted to the daemon",
    UNFINISHED: "Not finished",
}
_COUNTED = {
    Fate.DELETED: "deleted",
    Fate.TRASHED: "in the trash",
    Fate.ORPHANED: "orphaned",
    Fate.ABANDONED: "abandoned",
    Fate.KEPT: "kept",
    Fate.GONE: "deleted by someone else",
    Fate.TERMINATING: "still terminating",
    Fate.PENDING: "not deleted",
}


def sum_up(receipt: Receipt) -> None:
    """Sets a receipt's `counts`, `destroyed` and `summary` from its objects."""
    counts = receipt.counts = dict(Counter(each.fate for each in receipt.objects))
    receipt.destroyed = sum(each.fate is Fate.DELETED and bool(each.destroys) for each in receipt.objects)
    words = _COUNTED.copy()
    if receipt.destroyed:
        words[Fate.DELETED] += f" (data destroyed in {receipt.destroyed:,})"
    tally = ", ".join(f"{counts[fate]:,} {word}" for fate, word in words.items() if fate in counts)
    ending = _ENDINGS.get(receipt.result, receipt.result.capitalize())
    receipt.summary = f"{ending}: {tally}" if tally else ending


class PastRun:
    """A receipt's summary, and the text that a search looks in."""

    def __init__(self, receipt: Receipt) -> None:
        self.summary = msgspec.convert(receipt, Summary, from_attributes=True)
        self.trashed = [outcome.trashed for outcome in receipt.objects if outcome.trashed]  # its volumes' references
        words = (receipt.run, *receipt.targets, receipt.requester, receipt.approver, receipt.result, receipt.summary)
        self._text = "\n".join((*words, *(each.ref for each in receipt.objects))).lower()

    def matches(self, search: str) -> bool:
        return search.lower() in self._text
