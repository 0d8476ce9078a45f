"""`unwind why`: explains what holds an object."""

from collections.abc import Iterator

from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit
from orchestrator.cli.input.targets import read_targets
from orchestrator.cli.options import ClusterFlags, Output, TargetFlags
from orchestrator.cli.output.terminal import OUT, Line
from orchestrator.core.explain.causes import Cause, Explanation
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.references import InputError
from orchestrator.engine.executor.planner import read_specs_behind
from orchestrator.engine.teardown_spec import resolve
from orchestrator.engine.why import explain_target


async def show_why(access: ClusterFlags, targets: TargetFlags, output: Output) -> Exit:
    wanted = read_targets(targets)
    if len(wanted) > 1:
        raise InputError("why takes one object")
    async with connect(access, targets.namespace, wanted) as connection:
        (target,) = resolve(connection.clusters, wanted, connection.namespace)
        for record in matches(connection.clusters.graph, target)[:1]:
            await read_specs_behind(connection.clusters, record)
        explanation = explain_target(connection.clusters.graph, target)
        notes = connection.notes()
    if output is not Output.TEXT:
        OUT.document(explanation or {"ref": str(target), "state": "Gone", "causes": []}, output)
    elif explanation is None:
        OUT.line(f"{target} is gone")
    else:
        OUT.lines([*explanation_lines(explanation), *([(f"note: {note}", "dim")] for note in notes)])
    return Exit.DONE


def explanation_lines(explanation: Explanation) -> Iterator[Line]:
    if not explanation.causes:
        yield [(explanation.summary, "bold")]
        return
    yield [(explanation.ref, "bold"), f": {explanation.state}"]
    yield from _branches(explanation.causes, "")


def _branches(causes: tuple[Cause, ...], indent: str) -> Iterator[Line]:
    for number, cause in enumerate(causes, 1):
        is_last = number == len(causes)
        is_root = cause.is_fault and not cause.causes
        yield [indent, "└─ " if is_last else "├─ ", (cause.message, "red") if is_root else cause.message]
        below = indent + ("   " if is_last else "│  ")
        if cause.leaks:
            yield [below, (f"stripping the finalizer would leak: {cause.leaks}", "yellow")]
        if cause.remedy:
            yield [below, (f"-> {cause.remedy}", "cyan")]
        yield from _branches(cause.causes, below)
