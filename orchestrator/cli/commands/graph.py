"""`unwind graph`. Node ids are made up and labels escaped, so no name can add to a diagram's syntax."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.cli.commands.plan import request_for
from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit
from orchestrator.cli.input.targets import read_consent_flags, read_targets
from orchestrator.cli.options import ClusterFlags, ConsentFlags, GraphFormat, TargetFlags
from orchestrator.cli.output.terminal import ERR, OUT, printable
from orchestrator.core.explain.drawing import Arrow, Drawing, Node, draw_all, draw_plan
from orchestrator.core.model.references import describe_cluster
from orchestrator.engine.executor.planner import plan_once

_COLOURS = {"delete": "#fbe3e1", "orphan": "#fdf0cf", "keep": "#ddf2df", "contained": "#eeeeee", "restore": "#ddf2df"}


async def show_graph(access: ClusterFlags, targets: TargetFlags, consent: ConsentFlags, output: GraphFormat) -> Exit:
    named = targets != TargetFlags(namespace=targets.namespace)
    wanted = read_targets(targets) if named else []
    async with connect(access, targets.namespace, wanted) as connection:
        graph = connection.clusters.graph
        if wanted:
            request = await request_for(connection, wanted, read_consent_flags(consent), targets)
            drawing = draw_plan(graph, await plan_once(connection.clusters, request))
        else:
            drawing = draw_all(graph, namespace=targets.namespace or "")
        lost = [
            f"unchecked: {describe_cluster(name)} ({view.error})" for name, view in graph.clusters.items() if view.error
        ]
        ERR.lines([f"note: {note}"] for note in (*lost, *connection.notes()))
    if output is GraphFormat.JSON:
        OUT.document(drawing, output)
    else:
        OUT.lines([line] for line in (dot if output is GraphFormat.DOT else mermaid)(drawing))
    return Exit.DONE


def dot(drawing: Drawing) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'

    ids = _ids(drawing)
    yield "digraph unwind {"
    yield '  rankdir=LR; node [shape=box, style="rounded,filled", fillcolor=white]; edge [fontsize=10];'
    for number, (cluster, nodes) in enumerate(_by_cluster(drawing).items()):
        yield f"  subgraph cluster_{number} {{"
        yield f"    label={quoted(cluster)};"
        for node in nodes:
            colour = f', fillcolor="{_COLOURS[node.action]}"' if node.action else ""
            yield f"    {ids[node.id]} [label={quoted(node.ref)}{colour}];"
        yield "  }"
    for arrow in drawing.edges:
        style = "" if arrow.relation == "needs" else ", style=dashed"
        yield f"  {ids[arrow.source]} -> {ids[arrow.target]} [label={quoted(_label(arrow))}{style}];"
    yield "}"


def mermaid(drawing: Drawing) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + "".join(c if c.isalnum() or c in " ./-,()" else f"#{ord(c)};" for c in printable(text)) + '"'

    ids = _ids(drawing)
    yield "flowchart LR"
    for number, (cluster, nodes) in enumerate(_by_cluster(drawing).items()):
        yield f"  subgraph c{number} [{quoted(cluster)}]"
        for node in nodes:
            yield f"    {ids[node.id]}[{quoted(node.ref)}]{f':::{node.action}' if node.action else ''}"
        yield "  end"
    for arrow in drawing.edges:
        line = "-->" if arrow.relation == "needs" else "-.->"
        yield f"  {ids[arrow.source]} {line}|{quoted(_label(arrow))}| {ids[arrow.target]}"
    for action in sorted({node.action for node in drawing.nodes} - {""}):
        yield f"  classDef {action} fill:{_COLOURS[action]},color:#000"


def _ids(drawing: Drawing) -> dict[str, str]:
    return {node.id: f"n{number}" for number, node in enumerate(drawing.nodes)}


def _by_cluster(drawing: Drawing) -> dict[str, list[Node]]:
    clusters = defaultdict(list)
    for node in drawing.nodes:
        clusters[node.cluster].append(node)
    return clusters


def _label(arrow: Arrow) -> str:
    return f"{arrow.relation} ({arrow.reason})" if arrow.reason else arrow.relation
