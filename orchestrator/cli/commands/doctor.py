"""`unwind doctor`: reports what is stuck, will stick or was left behind, by root cause."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit
from orchestrator.cli.input.targets import check_namespace, read_duration
from orchestrator.cli.options import ClusterFlags, Output
from orchestrator.cli.output.terminal import OUT, Line, count
from orchestrator.core.explain.findings import Finding, FindingStage, Report
from orchestrator.core.model.references import NAMESPACE
from orchestrator.core.model.times import parse_date
from orchestrator.packs.diagnosis.doctor import examine

_TITLES = {FindingStage.STUCK: "Stuck", FindingStage.WILL_STICK: "Will stick", FindingStage.LEFT_BEHIND: "Left behind"}
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))
_OBJECTS_SHOWN = 5


async def doctor(access: ClusterFlags, namespace: str | None, older_than: str, output: Output) -> Exit:
    check_namespace(namespace)
    age = read_duration(older_than, "--older-than") or 0
    async with connect(access, namespace) as connection:
        graph, now = connection.clusters.graph, time.time()
        report, notes = examine(graph, now - age, namespace or "", connection.forbidden), connection.unchecked()
        heading = connection.heading()
        if namespace and all(
            view.can_see(NAMESPACE, "") and not graph.find(name, NAMESPACE, "", namespace)
            for name, view in graph.clusters.items()
        ):
            notes.append(f"namespace {namespace} does not exist")
    report = replace(report, unchecked=(*report.unchecked, *notes))
    if output is not Output.TEXT:
        OUT.document(report, output)
    else:
        OUT.lines([*heading, [], *_lines(report, now)])
    return Exit.FAILED if report.findings else Exit.DONE


def _lines(report: Report, now: float) -> Iterator[Line]:
    for stage in FindingStage:
        if findings := [finding for finding in report.findings if finding.stage is stage]:
            yield [(_TITLES[stage], "red" if stage is FindingStage.STUCK else "yellow")]
            for finding in findings:
                yield from _finding_lines(finding, now)
    if report.unchecked:
        yield [("Not checked", "bold")]
        yield from (["  ", note] for note in report.unchecked)
        yield []
    clean = "Nothing is stuck in what could be checked." if report.unchecked else "Nothing is stuck."
    yield [(f"{count(len(report.findings), 'finding')}." if report.findings else clean, "bold")]


def _finding_lines(finding: Finding, now: float) -> Iterator[Line]:
    extent = f": {count(finding.count, 'object')}" if finding.count else ""
    age = "" if finding.since is None else f", terminating for up to {_age(now - finding.since)}"
    if finding.created:
        age = f", up to {_age(now - parse_date(finding.created))} old"
    yield ["  ", (finding.reason.value, "bold"), extent, age]
    yield ["    ", finding.message]
    for ref in finding.objects[:_OBJECTS_SHOWN]:
        yield ["      ", (ref, "dim")]
    if finding.count > _OBJECTS_SHOWN:
        yield ["      ", (f"and {finding.count - _OBJECTS_SHOWN:,} more", "dim")]
    if finding.at_risk:
        yield ["    ", f"{count(finding.at_risk, 'other object')} would stick too, if deleted."]
    yield ["    ", (f"-> {finding.remedy}", "cyan")]
    yield []


def _age(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= each[1]), ("second", 1))
    return count(max(0, int(seconds // length)), unit)
