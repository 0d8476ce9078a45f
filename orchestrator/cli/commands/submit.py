"""`--submit`: hands a confirmed plan to the daemon."""

import re
import secrets
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from orchestrator.cli.connection import Connection
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags
from orchestrator.cli.output.terminal import Screen
from orchestrator.cli.recording import record_submission
from orchestrator.core.model.commands import kubectl_in, unwind_restore
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import identify
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, InputError, escape_ref
from orchestrator.core.model.request import Target, Tenant
from orchestrator.core.planner.releases import hooks_outside
from orchestrator.engine.backup.requester import signatures, who_am_i
from orchestrator.engine.cache.remotes import read_spec
from orchestrator.engine.executor.access import may
from orchestrator.engine.executor.run import Run
from orchestrator.engine.resources import REQUESTS, TEARDOWNS, kind_of
from orchestrator.engine.teardown_spec import TargetSpec, TeardownSpec
from orchestrator.engine.tenancy import check_request, check_targets
from orchestrator.kube.client import Client
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError

_REQUESTS_OFF = "; a namespace's editors can submit once the chart value requests.enabled is true"


def check_can_submit(connection: Connection, access: ClusterFlags) -> None:
    """Raises if there is no daemon, or for a flag that a Teardown cannot carry. No flag is silently dropped."""
    clusters = connection.clusters
    if clusters.hub.informer(kind_of(TEARDOWNS)) is None:
        raise Stop(Exit.REFUSED, "--submit needs the daemon, and this cluster has no Teardown type")
    if access.packs:
        raise InputError("--submit cannot carry --packs: put them in a DeletionPolicy or the daemon's settings")
    for flag in access.clusters:
        if (name := flag.partition("=")[0]) not in clusters.remotes.objects:
            raise InputError(f"--submit cannot carry --cluster {name}: register it as a RemoteCluster")
    for flag in access.hosts:
        name = flag.partition("=")[0]
        registered = read_spec(clusters.remotes.objects[name]).host
        if registered is None or clusters.graph.look_up(registered) is not clusters.graph.host(name):
            raise InputError(f"--submit cannot carry --host {flag}: set it as spec.hostRef of RemoteCluster {name}")


def daemon_refusals(connection: Connection, run: Run) -> list[Blocker]:
    """Return the blockers that bind the daemon too. It may have credentials for a cluster that the caller lacks."""
    theirs = {f"{name}:" for name, cluster in connection.clusters.by_name.items() if not cluster.has_credentials}
    shared = [b for b in run.blockers if not (b.reason is Reason.UNREACHABLE and b.ref in theirs)]
    return [*shared, *hooks_outside(run.state.request)]


def is_unserved(run: Run, target: Target) -> bool:
    """Whether the target's cluster has been read, and has no such type."""
    view = run.clusters.graph.clusters[target.cluster]
    has_type = not (target.is_drain or target.release)
    return has_type and view.contact is Contact.READY and target.type.key not in view.catalog.types


async def submit_run(
    connection: Connection, run: Run, spec: TeardownSpec, plan: Plan, seconds: float | None, screen: Screen
) -> dict[str, str]:
    """Create the Teardown or request, and return its name by its kind. It runs only on the plan that was shown."""
    request = run.state.request
    targets = [target for target in request.targets if not is_unserved(run, target)]
    spec = replace(
        spec,
        targets=tuple(each for target in targets for each in _specs(run, target)),
        ignore_dependents=tuple(escape_ref(str(target)) for target in request.ignore_dependents),
        approval="Manual",
        approved_digest=plan.digest,
        expires_at=datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=round(seconds)) if seconds else None,
    )
    first = request.targets[0]
    name = (
        f"{re.sub('[^a-z0-9]+', '-', first.name.lower())[:40].strip('-') or first.type.plural}-{secrets.token_hex(3)}"
    )
    hub = connection.clusters.hub.client
    user = await who_am_i(hub)
    api = TEARDOWNS
    namespace = ""
    if tenant := await _tenant(hub, user, spec.service_account_name, first.home):
        api = REQUESTS
        namespace = tenant.namespace
        spec = replace(spec, service_account_name=tenant.account)
        check_targets(targets, tenant)
        check_request(spec, tenant)
    body = {"metadata": {"name": name, "annotations": signatures(user, plan.digest)}, "spec": msgspec.to_builtins(spec)}
    try:
        await hub.create(api, namespace, body)
    except ApiError as error:
        # The name is new, so an object that has it is this one, from an attempt whose reply was lost.
        if error.reason != "AlreadyExists":
            hint = _REQUESTS_OFF if error.status == 403 and api is TEARDOWNS else ""
            raise Stop(Exit.FAILED if error.transient else Exit.REFUSED, f"{error}{hint}") from None
    made = f"{api.kind.lower()}/{name}"
    handle = [made, "-n", namespace] if namespace else [made]
    screen.line((f"Submitted {made}.", "bold"))
    screen.line("  follow it:  ", kubectl_in(HUB, "get", *handle, "--watch"))
    screen.line("  wait:       ", kubectl_in(HUB, "wait", *handle, "--for=condition=Complete", "--timeout=1h"))
    screen.line("  cancel it:  ", kubectl_in(HUB, "delete", *handle))
    if spec.backup != "None":
        screen.line("  undo it:    ", unwind_restore(*handle))
    await record_submission(
        connection, spec, f"{namespace}/{name}" if namespace else name, user, unwind_restore(*handle)
    )
    return {api.kind.lower(): name}


async def _tenant(hub: Client, user: str, account: str, namespace: str) -> Tenant | None:
    """Returns the tenant to submit as, if an account was named or the caller may create only TeardownRequests."""

    async def may_create(api: ApiType, namespace: str) -> bool:
        return await may(hub, "create", group=api.group, resource=api.plural, namespace=namespace)

    if account:
        return Tenant(namespace, account)
    if await may_create(TEARDOWNS, "") or not await may_create(REQUESTS, namespace):
        return None
    if (own := Tenant(namespace, user.rpartition(":")[2])).user == user:
        return own
    raise InputError("you may only make a TeardownRequest, which runs as an account: add --service-account NAME")


def _specs(run: Run, target: Target) -> list[TargetSpec]:
    """Converts one of the run's targets into the Teardown's target specs, with the UID of each named object."""
    if target.release:
        return [TargetSpec(cluster=target.cluster, namespace=target.namespace, helm_release=target.name)]
    pinned = run.state.memory.pins.get(str(target), ())
    if target.is_drain:
        return [TargetSpec(cluster=target.cluster, drain=True)]
    if target.selector is None:
        return [
            TargetSpec(escape_ref(str(target)), pinned[0].removeprefix(identify(target.cluster, "")) if pinned else "")
        ]
    if target.among is not None:
        # A Teardown's selector cannot say what narrowed this one, so the objects are named.
        records = run.clusters.graph.records
        return [TargetSpec(escape_ref(records[id].ref), records[id].uid) for id in pinned if id in records]
    return [
        TargetSpec(
            cluster=target.cluster,
            namespace=target.namespace,
            type=target.type.resource,
            selector=target.selector.as_object(),
        )
    ]
