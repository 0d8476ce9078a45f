"""`unwind plan`, and the planning that `delete` and `graph` begin with."""

from msgspec.structs import replace

from orchestrator.cli.connection import Connection, connect
from orchestrator.cli.consent import consent_lines
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import expand_categories, read_targets, read_teardown_spec
from orchestrator.cli.options import ClusterFlags, ConsentFlags, Output, TargetFlags
from orchestrator.cli.output.plan_text import plan_lines
from orchestrator.cli.output.terminal import OUT
from orchestrator.core.graph.targets import Wanted, is_not_found, went_with_its_crd
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.references import CRD, HUB
from orchestrator.core.model.request import Memory, Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.run import Run
from orchestrator.engine.teardown_spec import TeardownSpec, check_spec, make_request, resolve


async def show_plan(access: ClusterFlags, targets: TargetFlags, consent: ConsentFlags, output: Output) -> Exit:
    wanted, spec = read_targets(targets), read_teardown_spec(consent)
    async with connect(access, targets.namespace, wanted) as connection:
        with Run(connection.clusters, request_for(connection, wanted, spec), Memory()) as run:
            plan = as_shown(connection, run, await run.refusals())
        if not consent.ignore_not_found:
            check_found(run, plan)
        heading = list(connection.heading())
    if output is Output.JSON:
        OUT.json(plan.as_json())
    else:
        OUT.lines([*heading, *plan_lines(plan), *consent_lines(plan)])
    return Exit.REFUSED if plan.blockers else Exit.KEPT if plan.kept_targets else Exit.DONE


def request_for(connection: Connection, wanted: list[Wanted], spec: TeardownSpec) -> Request:
    clusters = connection.clusters
    targets = resolve(clusters, expand_categories(clusters.graph, wanted), connection.namespace)
    crds = [target.name for target in targets if target.type.key == CRD]
    check_spec(clusters, spec, connection.namespace, lambda word: went_with_its_crd(word, crds))
    _presume_hosts_gone(clusters, spec, targets)

    def ignoring(unchecked: set[str]) -> Request:
        waived = replace(spec, ignore_clusters=(*spec.ignore_clusters, *unchecked))
        return make_request(clusters, waived, targets, connection.namespace)

    # What the caller may not read is only noted, unless it would go with its host.
    hosts = {name: host for name in connection.forbidden if (host := clusters.graph.host(name))}
    steps = make_plan(clusters.graph, ignoring(connection.forbidden)).steps if hosts else {}
    return ignoring(connection.forbidden - {name for name, host in hosts.items() if host.id in steps})


def _presume_hosts_gone(clusters: ClusterSet, spec: TeardownSpec, targets: tuple[Target, ...]) -> None:
    """Count a missing host as gone only if the user named it or ignored its cluster: it may just be misspelt."""
    for name, cluster in clusters.by_name.items():
        if host := cluster.host:
            named = any(
                (target.cluster, target.name) == (host.cluster or HUB, host.name) and target.type.answers_to(host.type)
                for target in targets
            )
            if named or name in spec.ignore_clusters:
                cluster.host_seen = True
                cluster.publish()


def check_found(run: Run, plan: Plan) -> None:
    """A run that finds none of its targets most likely has a typo, or the wrong namespace or context."""
    graph, targets = run.clusters.graph, run.state.request.targets
    if targets and not (plan.steps or plan.blockers) and all(is_not_found(graph, target) for target in targets):
        more = f", nor any of the {len(targets) - 1:,} other targets" if len(targets) > 1 else ""
        hint = "If that is expected, add --ignore-not-found"
        raise Stop(Exit.FAILED, f"{targets[0]} was not found{more}. {hint}")


def as_shown(connection: Connection, run: Run, blockers: list[Blocker]) -> Plan:
    """Add the CLI's own blockers and notes to the plan."""
    plan, views = run.state.plan, connection.clusters.graph.clusters
    unserved = {
        f"cluster {target.cluster} serves no type {target.type}"
        for target in run.state.request.targets
        if (view := views[target.cluster]).contact is Contact.READY and target.type.key not in view.catalog.types
    }
    return replace(plan, blockers=blockers, notes=[*plan.notes, *sorted(unserved), *connection.notes()])
