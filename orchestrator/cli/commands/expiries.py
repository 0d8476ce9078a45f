"""`unwind expiries`: lists what expires and when, under the installed rules or those of a file. Writes nothing."""

from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit
from orchestrator.cli.input.manifests import read_policies
from orchestrator.cli.options import ClusterFlags, Output
from orchestrator.cli.output.terminal import ERR, OUT, count, table
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.expiry import Now
from orchestrator.core.model.references import InputError, describe_cluster
from orchestrator.daemon.expiry.notices import ExpirySummary, Notices, list_expiries, load_notices
from orchestrator.daemon.settings import load_settings
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError


async def show_expiries(access: ClusterFlags, files: list[str], config: str | None, output: Output) -> Exit:
    settings = load_settings(config, {})
    policies = read_policies(files) if files else []
    async with connect(access, allowed_commands=settings.allowed_commands) as connection:
        clusters = connection.clusters
        await _suppose(clusters, policies)
        warnings = _blind_spots(clusters)
        try:
            notices = await load_notices(clusters.hub.client, settings)
        except (KubeError, InputError) as error:
            notices = Notices()
            warnings.append(f"what is Unannounced may have had its notice, and expire sooner: {error}")
        now = Now(await clusters.hub.client.wall_time(), notices.uptime)
        summaries = [expiry.summary() for expiry in list_expiries(clusters.graph, notices.given, now)]
    for warning in warnings:
        ERR.warn(warning)
    if output is not Output.TEXT:
        OUT.document(summaries, output)
    elif summaries:
        OUT.lines(table([("OBJECT", "STATE", "NOT BEFORE", "DATA", "WHY"), *map(_row, summaries)]))
        expiring = sum(summary.not_before is not None for summary in summaries)
        OUT.line(f"{count(len(summaries), 'object')} matched, {expiring} with a date.")
    else:
        OUT.line("No expire rule matches anything.")
    return Exit.DONE


async def _suppose(clusters: ClusterSet, policies: list[Object]) -> None:
    """Reads the clusters as if these policies had been applied. Raises InputError if one is wrong."""
    for policy in policies:
        clusters.policies.put(policy)
    await clusters.settle()
    for name in (policy["metadata"]["name"] for policy in policies):
        if fault := clusters.reader.faults.get(name):
            raise InputError(f"DeletionPolicy {name}: {fault}")


def _blind_spots(clusters: ClusterSet) -> list[str]:
    unmatched = clusters.reader.unmatched
    views = clusters.graph.clusters.values()
    return [
        *(f"DeletionPolicy {name}: no cluster serves {', '.join(words)}" for name, words in unmatched.items()),
        *(
            f"unchecked: {describe_cluster(view.name)}: {view.error}"
            for view in views
            if view.contact is not Contact.READY
        ),
        *(
            f"unchecked: {count(len(v.gaps), 'type')} of {describe_cluster(v.name)}, such as {v.gaps[0]}"
            for v in views
            if v.gaps
        ),
    ]


def _row(summary: ExpirySummary) -> tuple[str, ...]:
    data = "destroyed" if summary.delete_data else "needs consent"
    return (summary.ref, summary.state, summary.not_before or "-", data if summary.not_before else "-", summary.reason)
