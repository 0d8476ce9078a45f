"""`unwind restore`: shows what a backup can put back, asks for confirmation, and creates it."""

import time
from collections import Counter
from collections.abc import Iterator

from orchestrator.cli.connection import connect, hub_credentials
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.input.targets import read_duration
from orchestrator.cli.options import ClusterFlags, Output
from orchestrator.cli.output.terminal import ERR, OUT, Line, confirm, count, keyboard
from orchestrator.cli.state import find_run, note_restore, receipt_of
from orchestrator.core.graph.targets import Wanted
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.fields import first
from orchestrator.core.model.references import HUB, InputError, escape_ref, parse_ref
from orchestrator.engine.backup.bodies import identity_of
from orchestrator.engine.backup.folders import FolderStore
from orchestrator.engine.backup.format import Damaged, Receipt, Store, StoreError
from orchestrator.engine.backup.reading import Backup, read_backup
from orchestrator.engine.backup.secret_store import find_store
from orchestrator.engine.resources import REMNANTS, REQUESTS, TEARDOWNS
from orchestrator.engine.restore.plan import Item, Move, RestorePlan, plan_restore
from orchestrator.engine.restore.restorer import Restorer
from orchestrator.kube.client import Client
from orchestrator.kube.errors import ApiError

# Beyond this many, what is created or left alone is counted by type.
_LISTED = 40


async def restore(
    access: ClusterFlags, source: str, namespace: str | None, output: Output, *, yes: bool, dry_run: bool, timeout: str
) -> Exit:
    patience = read_duration(timeout) or float("inf")
    keys = None if yes or dry_run else keyboard(stdin_is_taken=False)
    if keys is None and not (yes or dry_run):
        raise Stop(Exit.USAGE, "there is no terminal to confirm on: look at it with --dry-run first, then add --yes")
    screen = OUT if output is Output.TEXT else ERR
    store, receipt, backup = await _load(access, source, namespace)
    namespaces = {first(saved.manifest, "metadata.namespace") for saved in backup.objects.values()} - {None}
    wanted = [Wanted("namespace", name) for name in namespaces]

    async with connect(access, None, wanted, stores=[REMNANTS]) as connection:
        clusters = connection.clusters
        readable = (name for name, view in clusters.graph.clusters.items() if view.contact is Contact.READY)
        plan = plan_restore(clusters.graph, backup, {name: identity_of(clusters, name) for name in readable})
        if plan.refusals:
            raise Stop(Exit.REFUSED, f"{'; '.join(plan.refusals)}. Nothing was changed")
        screen.lines([*connection.heading(), [], *_plan_lines(receipt, plan)])
        restorer = Restorer(clusters, plan, patience)
        if keys is not None and not await confirm(keys, "Go ahead?"):
            screen.line("Nothing was changed.")
            return Exit.REFUSED
        if not dry_run:
            if isinstance(store, FolderStore):
                await note_restore(store, receipt)
            began = time.monotonic()
            await restorer.run()
            screen.lines(_result_lines(plan, restorer, time.monotonic() - began))
    whole = not (restorer.failures or plan.having(Move.MISSING) or any(item.lost for item in plan.items))
    if output is not Output.TEXT:
        failed = [{"ref": item.ref, "message": why} for item, why in restorer.failures.items()]
        done = {"created": [item.ref for item in restorer.created], "failed": failed}
        OUT.document(plan.as_json() | done | {"result": "done" if whole else "incomplete"}, output)
    return Exit.DONE if whole else Exit.KEPT


async def _load(access: ClusterFlags, source: str, namespace: str | None) -> tuple[Store, Receipt, Backup]:
    type, slash, name = source.partition("/")
    kind = type.lower().removesuffix(".unwind.dev").removesuffix("s") if slash else ""
    try:
        if kind == "teardownrequest":
            credentials = await hub_credentials(access)
            async with Client(credentials) as hub:
                return await _read_request(hub, namespace or credentials.namespace, name)
        if kind == "teardown":
            async with Client(await hub_credentials(access)) as hub:
                return await _read(await _teardown_store(hub, name, namespace))
        store = await find_run(source)
        elsewhere = (await receipt_of(store)).backup if not (store.path / "manifests").is_dir() else ""
        return await _read(FolderStore(store.path / elsewhere))
    except (Damaged, StoreError) as error:
        raise Stop(Exit.REFUSED, f"{error}. Nothing was changed") from None


async def _teardown_store(hub: Client, name: str, namespace: str | None) -> Store:
    """Finds a Teardown's backup. Only the daemon's namespace is searched, as anyone could plant one in their own."""
    try:
        teardown = await hub.get(TEARDOWNS, "", name)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        teardown = None
    namespace = namespace or first(teardown, "status.backupNamespace") or "unwind-system"
    if store := await find_store(hub, namespace, name, first(teardown, "metadata.uid") or ""):
        return store
    raise InputError(
        f"namespace {namespace} has no backup of teardown/{name}; if the daemon's is another, give it with -n"
    )


async def _read_request(hub: Client, namespace: str, name: str) -> tuple[Store, Receipt, Backup]:
    """Reads a request's backup, and refuses one that names anything outside its namespace: a tenant can write it."""
    uid = first(await hub.get(REQUESTS, namespace, name), "metadata.uid") or ""
    if (store := await find_store(hub, namespace, f"{namespace}/{name}", uid)) is None:
        raise InputError(f"namespace {namespace} has no backup of teardownrequest/{name}")
    _, receipt, backup = await _read(store)
    for ref, saved in backup.objects.items():
        if saved.cluster != HUB or parse_ref(escape_ref(ref)).namespace != namespace:
            raise Damaged(f"{store.location} names {ref}, which is outside its namespace")
    # It was read from the cluster that it is about, which the tenant may have no other way to identify.
    backup.clusters = {}
    return store, receipt, backup


async def _read(store: Store) -> tuple[Store, Receipt, Backup]:
    receipt = await receipt_of(store)
    backup = await read_backup(store, receipt.files)
    if not backup.objects:
        raise Stop(Exit.REFUSED, f"{store.location} has no manifests: none were saved, or they have expired")
    return store, receipt, backup


def _plan_lines(receipt: Receipt, plan: RestorePlan) -> Iterator[Line]:
    targets = ", ".join(receipt.targets[:3]) + (", ..." if len(receipt.targets) > 3 else "")
    yield [(f"Undo of {receipt.run}", "bold"), f", begun {receipt.started_at.astimezone():%Y-%m-%d %H:%M}: {targets}"]
    yield from _section("Create, in this order", "green", plan.having(Move.CREATE))
    yield from _section("Put back as they were", "green", plan.having(Move.REPAIR))
    yield from _section("Exist, and are left alone", "dim", plan.having(Move.EXISTS))
    yield from _section("Not created", "dim", plan.having(Move.SKIP))
    if missing := plan.having(Move.MISSING):
        yield from _heading("Cannot come back", "yellow", missing)
        yield from (["  ", item.ref, f": {item.reason}"] for item in missing)
    if doubtful := [item for item in plan.having(Move.CREATE) if item.saved.entry.unexplained]:
        yield from _section("Whatever their finalizers destroyed stays destroyed", "yellow", doubtful)
    if lost := [item for item in plan.items if item.lost]:
        yield from _heading("Data was destroyed, and does not come back", "red", lost)
        for item in lost:
            yield ["  ", item.ref, f": {item.lost}", "; it is created anew, EMPTY" if item.move is Move.CREATE else ""]
    yield []


def _section(title: str, style: str, items: list[Item]) -> Iterator[Line]:
    if items:
        yield from _heading(title, style, items)
    rows = [(item.ref, item.reason) for item in items]
    if len(rows) > _LISTED:
        groups = Counter((ref.rpartition("/")[0], why) for ref, why in rows)
        rows = [(f"{number:,} x {type}", why) for (type, why), number in groups.items()]
    for what, why in rows:
        yield ["  ", what, (f"  {why}" if why else "", "dim")]


def _heading(title: str, style: str, items: list[Item]) -> Iterator[Line]:
    yield []
    yield [(f"{title} ({len(items):,}):", style)]


def _result_lines(plan: RestorePlan, restorer: Restorer, seconds: float) -> Iterator[Line]:
    for item, why in restorer.failures.items():
        yield [("failed  ", "red"), item.ref, f": {why}"]
    repaired = f", and put {len(restorer.repaired):,} back as they were," if restorer.repaired else ""
    yield [(f"Created {count(len(restorer.created), 'object')}{repaired} in {seconds:.1f}s.", "bold")]
    if absent := len(restorer.failures) + len(plan.having(Move.MISSING)):
        # What the backup lacks is still missing on a second try.
        advice = "Remove what made it fail, and run this again." if restorer.failures else 'See "Cannot come back".'
        yield [(f"Not back: {count(absent, 'object')}.", "yellow"), f" {advice}"]
    if lost := sum(bool(item.lost) for item in plan.items):
        yield [(f"Not back: the data of {count(lost, 'object')}, which was destroyed.", "red")]
