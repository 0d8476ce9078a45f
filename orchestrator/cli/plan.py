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
from orchestrator.core.request import Memory, Request
from orchestrator.core.targets import Wanted
from orchestrator.engine.orders import Order, make_request, resolve
from orchestrator.engine.run import Run


async def show_plan(access: Access, naming: Naming, consent: Consent, output: Output) -> Exit:
    wanted, order = read_targets(naming), read_order(consent)
    async with connect(access, naming.namespace, wanted) as connection:
        with Run(connection.fleet, request_for(connection, wanted, order), Memory()) as run:
            plan = as_shown(connection, run, await run.refusals())
    if output is Output.JSON:
        OUT.json(plan.as_json())
    else:
        OUT.lines(plan_lines(plan))
    return Exit.REFUSED if plan.blockers else Exit.KEPT if plan.kept_targets else Exit.DONE


def request_for(connection: Connection, wanted: list[Wanted], order: Order) -> Request:
    fleet = connection.fleet
    targets = resolve(fleet, expand_categories(fleet.graph, wanted), connection.namespace)
    order = replace(order, ignore_clusters=(*order.ignore_clusters, *connection.forbidden))
    return make_request(fleet, order, targets, connection.namespace)


def as_shown(connection: Connection, run: Run, blockers: list[Blocker]) -> Plan:
    """The plan, with what only the CLI knows."""
    plan, views = run.course.plan, connection.fleet.graph.clusters
    unserved = {
        f"cluster {target.cluster} serves no type {target.type}"
        for target in run.course.request.targets
        if (view := views[target.cluster]).contact is Contact.READY and target.type.key not in view.catalog.types
    }
    return replace(plan, blockers=blockers, notes=[*plan.notes, *sorted(unserved), *connection.notes()])
