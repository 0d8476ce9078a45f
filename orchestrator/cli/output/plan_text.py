"""Prints a plan for people. It fits one screen whatever its size, and what is destroyed comes last, by the prompt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.cli.output.layout import Section, SectionEntry, by_type, fit, page_width, place_lines, wrap
from orchestrator.cli.output.plan_tree import PlanTree
from orchestrator.cli.output.refusal import blocker_section, interleaved, next_command
from orchestrator.cli.output.stages import stage_entries
from orchestrator.cli.output.terminal import Line, printable
from orchestrator.core.model.coverage import name_types
from orchestrator.core.model.plan import Action, Plan, Step
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.pre_deletes import Change, Trash
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB
from orchestrator.core.model.tally import tally
from orchestrator.core.planner.set_aside import LeftOut

_HEIGHT = 38  # 40, less two questions
_BY_THE_PROMPT = 11  # from the heading of what is destroyed to the plan's last line
_BY_THE_SECOND_PROMPT = 20  # with its heading and the question, it fits a terminal of 24 lines

_Row = tuple[Record, str]


@dataclass
class PlanText:
    plan: Plan
    clusters: Mapping[str, str] = field(default_factory=dict)  # where each cluster is
    left_out: Sequence[LeftOut] = ()
    # Further sentences for the reader to weigh. They stand just above the summary, and are never left out.
    remarks: Sequence[str] = ()
    full: bool = False  # the whole tree and every row, at any length
    with_dependents: Plan | None = None  # of a refused plan: what it becomes with --with-dependents
    width: int = field(default_factory=page_width)

    def lines(self) -> list[Line]:
        plan = self.plan
        # Nothing happens to a protected object, so only the refusal names it.
        steps = [step for step in plan.steps.values() if not _is_protected(step)]
        ending = list(self._ending())
        writes = (write for step in steps for write in step.pre_deletes if not isinstance(write, Trash))
        changes = {(write.record.id, write.switch.summary): write for write in writes if isinstance(write, Change)}
        heading = self._texts(None, self._places(), lines_each=2, most=4)
        noted = [note.text for note in plan.notes] if self.full else _distinct_notes(plan)
        notes = self._texts("Notes", noted, lines_each=2, most=8)
        changed = self._rows("Changed first", "yellow", [(c.record, c.switch.summary) for c in changes.values()])
        hooks = self._rows("Hooks to run", "yellow", [(hook.record, hook.phase.value) for hook in plan.hooks])
        left_out = self._rows("Left out", "yellow", [(each.record, why_left_out(each)) for each in self.left_out])
        kept = self._rows("Kept", "green", [(s.record, s.reason) for s in steps if s.action is Action.KEEP])
        outlived = [step for step in steps if step.action is Action.ORPHAN]
        orphaned = self._rows("Orphaned", "yellow", [_orphaned(step) for step in outlived if not step.trashes])
        trashed = self._rows("Trashed", "yellow", [_trashed(step) for step in outlived if step.trashes])
        destroyed = self._rows("Destroyed for good", "red", _destroyed_rows(plan))
        destroyed.most = max(1, _BY_THE_PROMPT - 2 - len(ending))
        refused = blocker_section("Refused", plan.blockers, self.width, self.full)
        others = [refused, destroyed, heading, hooks, left_out, kept, orphaned, trashed, changed, notes]
        if self.full:
            order = self._tree()
            for section in others:
                section.shown = section.total
        else:
            order = self._stages(_HEIGHT - len(ending) - sum(min(7, _wanted(section)) for section in others))
            fit(others, _HEIGHT - len(ending) - len(order))
        body = (notes, hooks, changed, left_out, kept, orphaned, trashed, destroyed, refused)
        return [*heading.lines(), *order, *(line for section in body for line in section.lines()), *ending]

    def destruction_lines(self) -> list[Line]:
        """Lists what is destroyed once more, for the question that asks for consent."""
        section = self._rows("This cannot be undone:", "red", _destroyed_rows(self.plan))
        section.most = _BY_THE_SECOND_PROMPT
        fit([section], _HEIGHT)
        return section.lines()

    def _places(self) -> list[str]:
        touched = {HUB, *(step.record.cluster for step in self.plan.steps.values())}
        return place_lines(self.clusters, only_read=self.clusters.keys() - touched)

    def _ending(self) -> Iterator[Line]:
        for remark in self.remarks:
            yield from ([(line, "yellow")] for line in wrap(remark, self.width, 2))
        if self.plan.blockers:
            yield from next_command(self.plan, self.width, self.with_dependents)
            return
        counts = tally(self.plan.steps.values())
        left_out = f"; {len(self.left_out):,} left out" if self.left_out else ""
        yield from ([(line, "bold")] for line in wrap(f"{counts.describe('to delete')}{left_out}.", self.width, 3))
        if counts.deleted:
            more = "" if self.full or self.width < 70 else "  (--full shows every object and why it waits)"
            yield [(f"Digest: {self.plan.digest}{more}", "dim")]

    def _tree(self) -> list[Line]:
        lines = list(PlanTree(self.plan).lines())
        return [[("Order", "bold"), (" (each waits for those beneath it)", "dim")], *lines, []] if lines else []

    def _stages(self, room: int) -> list[Line]:
        for lines_each in (3, 2, 1):
            lines = [line for entry in stage_entries(self.plan, self.width, lines_each) for line in entry]
            if len(lines) + 2 <= room:
                break
        return [[("Order", "bold")], *lines, []] if lines else []

    def _texts(self, title: str | None, texts: list[str], lines_each: int, most: int) -> Section:
        indent = "  " if title else ""
        limit = None if self.full else lines_each
        entries: list[SectionEntry] = [
            [[line] for line in wrap(text, self.width, limit, indent, "    ")]
            for text in (texts if self.full else texts[:_HEIGHT])
        ]

        def rest(shown: int) -> Line:
            return [(f"{indent}and {len(texts) - shown:,} more; --full lists all", "dim")]

        return Section([(title, "bold")] if title else None, entries, len(texts), rest, most)

    def _rows(self, title: str, style: str, rows: list[_Row]) -> Section:
        types = defaultdict(list)
        for row in rows:
            types[row[0].type].append(row)
        # One database among 500 volumes must not be the row that is left out.
        rows = rows if self.full else interleaved(sorted(types.values(), key=len))
        chosen = rows if self.full else rows[:_HEIGHT]
        column = min(self.width * 3 // 4, max((len(record.ref) for record, _ in chosen), default=0))

        def rest(shown: int) -> Line:
            lead = "  and " if shown else "  "
            hint = "; --full lists all"
            room = self.width - len(lead) - len(hint)
            kinds = by_type((record for record, _ in rows[shown:]), room)
            return [lead, kinds if len(kinds) <= room else f"{len(rows) - shown:,} more", (hint, "dim")]

        entries = [self._row(record.ref, text, column) for record, text in chosen]
        return Section([(title, style)], entries, len(rows), rest, most=8)

    def _row(self, ref: str, text: str, column: int) -> SectionEntry:
        *above, last = wrap(ref, self.width, None if self.full else 3, "  ", "    ")
        for beside in (last.ljust(column + 2), last):
            if self.full or len(beside) + 2 + len(printable(text)) <= self.width:
                return [*([line] for line in above), [beside, "  ", (text, "dim")]]
        below = wrap(text, self.width, 2, "    ")
        return [*([line] for line in (*above, last)), *([(line, "dim")] for line in below)]


def why_left_out(left: LeftOut) -> str:
    return left.blocker.message.removeprefix(f"{left.record.ref} ")


def _wanted(section: Section) -> int:
    """Count the lines that a section would take whole."""
    return sum(map(len, section.entries)) + 2 if section.total else 0


def _distinct_notes(plan: Plan) -> list[str]:
    """Say each note once: the first on a topic speaks for the rest."""
    by_topic = defaultdict(list)
    for note in plan.notes:
        if not note.is_routine:
            by_topic[note.topic or note].append(note)
    texts = []
    for first, *others in by_topic.values():
        more = sum(note.count for note in others)
        texts.append(f"{first} (and {more:,} more like it)" if more else first.text)
    return texts


def _destroyed_rows(plan: Plan) -> list[_Row]:
    rows = []
    for step in plan.steps.values():
        record = step.record
        if data := step.data_at_risk:
            rows.append((record, "; ".join(filter(None, (data.warning, str(data), str(step.ruling or ""))))))
        if step.unlisted:
            types = name_types(sorted(type.resource for type in step.unlisted))
            rows.append((record, f"whatever it holds of types that you may not list: {types}"))
    return rows


def _is_protected(step: Step) -> bool:
    return step.removes and step.ruling is not None and step.ruling.policy is Policy.PROTECT


def _trashed(step: Step) -> _Row:
    assert step.leaves is not None
    return step.record, step.leaves.describe_trash()


def _orphaned(step: Step) -> _Row:
    assert step.leaves is not None
    external = (step.leaves.holder or step.record).external
    what = f"{external.what} {external.name}".strip() if external else "what it manages"
    return step.record, f"{what} stays: {step.leaves.why}"
