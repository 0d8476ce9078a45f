"""`unwind plan`, and the planning that `delete` and `graph` begin with."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from orchestrator.cli.commands.submit import check_can_submit, daemon_refusals, is_unserved
from orchestrator.cli.connection import Connection, connect
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.filters import narrow
from orchestrator.cli.input.targets import expand_categories, read_consent_flags, read_targets
from orchestrator.cli.options import BackupFlags, ClusterFlags, ConsentFlags, PlanFlags, PlanFormat, TargetFlags
from orchestrator.cli.output.outcome import TargetResult, short_name, target_results
from orchestrator.cli.output.plan_text import PlanText
from orchestrator.cli.output.terminal import ERR, OUT, Line
from orchestrator.cli.recording import backup_remarks, read_backup_flags
from orchestrator.core.graph.targets import Wanted, is_not_found, went_with_its_crd
from orchestrator.core.model.plan import Blocker, Flag, Note, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import CRD, HUB, InputError, describe_cluster
from orchestrator.core.model.request import Dependents, Memory, Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.planner.set_aside import LeftOut, SetAside
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.planner import plan_once
from orchestrator.engine.executor.run import Run
from orchestrator.engine.helm.releases import read_releases, read_stored_releases
from orchestrator.engine.teardown_spec import TeardownSpec, check_spec, make_request, resolve
from orchestrator.packs.diagnosis.unmanaged import unmanaged_notes


@dataclass
class Proposal:
    """A plan, ready to be shown, and the run that would carry it out."""

    connection: Connection
    run: Run
    flags: PlanFlags
    submit: bool
    plan: Plan = field(init=False)
    left_out: list[LeftOut] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on what an undo will not bring back
    with_dependents: Plan | None = None  # the plan that --with-dependents would give, if this one is refused for that

    async def refresh(self) -> None:
        """Take the run's latest plan, and add the CLI's own blockers and notes."""
        await self.run.planner.catch_up()
        blockers = daemon_refusals(self.connection, self.run) if self.submit else await self.run.refusals()
        plan = self.run.state.plan
        targets = self.run.state.request.targets
        unserved = {
            f"{describe_cluster(t.cluster)} serves no type {t.type}" for t in targets if is_unserved(self.run, t)
        }
        unmanaged = (Note(text, "unmanaged") for text in unmanaged_notes(self.run.clusters.graph, plan))
        plan = replace(plan, blockers=blockers, notes=[*unmanaged, *plan.notes])
        self.plan = plan.with_notes(*sorted(unserved), *self.connection.notes())

    async def look_ahead(self) -> None:
        """Plan with the dependents too, so that the suggested command has every flag which they need."""
        if any(Flag("--with-dependents") in blocker.flags for blocker in self.plan.blockers):
            wider = replace(self.run.state.request, dependents=Dependents.DELETE)
            self.with_dependents = await plan_once(self.connection.clusters, wider)

    def check(self, consent: ConsentFlags) -> None:
        """Refuse a plan that is not the reviewed one, and stop if no target exists."""
        plan = self.plan
        digest = self.flags.digest
        if digest not in (None, plan.digest) and not plan.blockers:
            message = f"the plan no longer has digest {digest}: its targets, dependents, data or policies have changed"
            self.plan = replace(plan, blockers=[Blocker("", Reason.PLAN_CHANGED, message)])
        if consent.ignore_not_found or self.left_out or self.plan.steps or self.plan.blockers:
            return
        graph = self.run.clusters.graph
        targets = self.run.state.request.targets
        # This most likely means a typo, or the wrong namespace or context.
        if targets and all(is_not_found(graph, target) for target in targets):
            more = f", nor any of the {len(targets) - 1:,} other targets" if len(targets) > 1 else ""
            raise Stop(Exit.FAILED, f"{targets[0]} was not found{more}. If that is expected, add --ignore-not-found")

    def lines(self) -> list[Line]:
        places = self.connection.places()
        return PlanText(self.plan, places, self.left_out, self.remarks, self.flags.full, self.with_dependents).lines()

    def results(self, unfinished: str = "pending") -> list[TargetResult]:
        return target_results(self.plan, self.left_out, self.run.state, unfinished)

    @property
    def exit(self) -> Exit:
        """The exit code if all goes to plan."""
        if self.plan.blockers:
            return Exit.REFUSED
        falls_short = self.plan.kept_targets or self.left_out or any(self.plan.risks.values())
        return Exit.KEPT if falls_short else Exit.DONE


async def show_plan(
    access: ClusterFlags,
    targets: TargetFlags,
    consent: ConsentFlags,
    flags: PlanFlags,
    saving: BackupFlags,
    submit: bool = False,
) -> Exit:
    wanted = read_targets(targets)
    spec = read_shared_flags(consent, flags, saving, submit)
    async with connect(access, targets.namespace, wanted) as connection:
        if submit:
            check_can_submit(connection, access)
        async with propose(connection, await request_for(connection, wanted, spec, targets), flags, submit) as proposal:
            proposal.check(consent)
            plan = proposal.plan
            proposal.remarks = backup_remarks(plan, spec.backup)
            if flags.output is PlanFormat.TEXT:
                OUT.lines(proposal.lines())
            elif flags.output is not PlanFormat.NAME:
                OUT.document(
                    plan.with_notes(*proposal.remarks).as_json(flags.output is PlanFormat.COMPACT_JSON)
                    | ({"targets": proposal.results()} if flags.keep_going else {}),
                    flags.output.syntax,
                )
            elif plan.blockers:
                ERR.lines(proposal.lines())
            else:
                going = (step.record for step in plan.steps.values() if step.removes)
                OUT.lines([short_name(record, connection.namespace, targets)] for record in going)
            return proposal.exit


def read_shared_flags(consent: ConsentFlags, flags: PlanFlags, saving: BackupFlags, submit: bool) -> TeardownSpec:
    """Check the flags that `plan` and `delete` share, and return what they ask for. Raises InputError."""
    spec = replace(read_consent_flags(consent), backup=read_backup_flags(saving, submit))
    if flags.digest is not None and not flags.digest.isalnum():
        raise InputError(f"--digest {flags.digest!r} is not a digest: `unwind plan` prints one")
    return spec


@asynccontextmanager
async def propose(connection: Connection, request: Request, flags: PlanFlags, submit: bool) -> AsyncIterator[Proposal]:
    """Plan the request. With `--keep-going`, plan it again without the targets that are refused."""
    aside = SetAside(connection.clusters.graph)
    while True:
        with Run(connection.clusters, request, Memory(), may_release=lambda _: connection.sees_everything) as run:
            proposal = Proposal(connection, run, flags, submit, list(aside.targets.values()))
            await proposal.refresh()
            if not (flags.keep_going and (rest := aside.reduce(request, proposal.plan))):
                await proposal.look_ahead()
                yield proposal
                return
            request = rest


async def request_for(connection: Connection, wanted: list[Wanted], spec: TeardownSpec, flags: TargetFlags) -> Request:
    clusters = connection.clusters
    resolved = resolve(clusters, expand_categories(clusters.graph, wanted), connection.namespace)
    targets = await read_releases(clusters, await narrow(clusters, resolved, flags))
    crds = [target.name for target in targets if target.type.key == CRD]
    check_spec(clusters, spec, connection.namespace, lambda word: went_with_its_crd(word, crds))
    _presume_hosts_gone(clusters, spec, targets)
    stored = await read_stored_releases(clusters, targets, Memory(), whole=spec.with_releases)

    def ignoring(unchecked: set[str]) -> Request:
        waived = replace(spec, ignore_clusters=(*spec.ignore_clusters, *unchecked))
        return replace(make_request(clusters, waived, targets, connection.namespace), stored_releases=stored)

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
