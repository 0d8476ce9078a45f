"""`unwind plan`, and the planning that `delete` and `graph` begin with."""

from msgspec.structs import replace

from orchestrator.cli.connection import Connection, connect
from orchestrator.cli.exits import Exit
from orchestrator.cli.naming import expand_categories, read_order, read_targets
from orchestrator.cli.options import Access, Consent, Naming, Output
from orchestrator.cli.plan_text import plan_lines
from orchestrator.cli.terminal import OUT
from orchestrator.core.coverage import Contact
from orchestrator.core.plan import Blocker, Plan
from orchestrator.core.planner import make_plan
from orchestrator.core.references import CRD, HUB
from orchestrator.core.request import Memory, Request, Target
from orchestrator.core.targets import Wanted, went_with_its_crd
from orchestrator.engine.fleet import Fleet
from orchestrator.engine.orders import Order, check_order, make_request, resolve
from orchestrator.engine.run import Run


async def show_plan(access: Access, naming: Naming, consent: Consent, output: Output) -> Exit:
    wanted, order = read_targets(naming), read_order(consent)
    async with connect(access, naming.namespace, wanted) as connection:
        with Run(connection.fleet, request_for(connection, wanted, order), Memory()) as run:
            plan = as_shown(connection, run, await run.refusals())
        heading = list(connection.heading())
    if output is Output.JSON:
        OUT.json(plan.as_json())
    else:
        OUT.lines([*heading, *plan_lines(plan)])
    return Exit.REFUSED if plan.blockers else Exit.KEPT if plan.kept_targets else Exit.DONE


def request_for(connection: Connection, wanted: list[Wanted], order: Order) -> Request:
    fleet = connection.fleet
    targets = resolve(fleet, expand_categories(fleet.graph, wanted), connection.namespace)
    crds = [target.name for target in targets if target.type.key == CRD]
    check_order(fleet, order, connection.namespace, lambda word: went_with_its_crd(word, crds))
    _presume_hosts_gone(fleet, order, targets)

    def ignoring(unchecked: set[str]) -> Request:
        waived = replace(order, ignore_clusters=(*order.ignore_clusters, *unchecked))
        return make_request(fleet, waived, targets, connection.namespace)

    # What the caller may not read is only noted, unless it would go with its host.
    hosts = {name: host for name in connection.forbidden if (host := fleet.graph.host(name))}
    steps = make_plan(fleet.graph, ignoring(connection.forbidden)).steps if hosts else {}
    return ignoring(connection.forbidden - {name for name, host in hosts.items() if host.id in steps})


def _presume_hosts_gone(fleet: Fleet, order: Order, targets: tuple[Target, ...]) -> None:
    """A missing host that was never seen may be a misspelt one. It counts as gone only on the user's word."""
    for name, cluster in fleet.clusters.items():
        if host := cluster.host:
            named = any(
                (target.cluster, target.name) == (host.cluster or HUB, host.name) and target.type.answers_to(host.type)
                for target in targets
            )
            if named or name in order.ignore_clusters:
                cluster.host_seen = True
                cluster.publish()


def as_shown(connection: Connection, run: Run, blockers: list[Blocker]) -> Plan:
    """The plan, with what only the CLI knows."""
    plan, views = run.course.plan, connection.fleet.graph.clusters
    unserved = {
        f"cluster {target.cluster} serves no type {target.type}"
        for target in run.course.request.targets
        if (view := views[target.cluster]).contact is Contact.READY and target.type.key not in view.catalog.types
    }
    return replace(plan, blockers=blockers, notes=[*plan.notes, *sorted(unserved), *connection.notes()])
