"""Connects the CLI to its clusters: the hub, those named by flags, and the hub's RemoteClusters."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

from orchestrator.cli import head_start
from orchestrator.cli.credentials import credentials_for
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags
from orchestrator.cli.output.layout import place_lines
from orchestrator.cli.output.terminal import Line
from orchestrator.core.graph.targets import NAMESPACE_TYPE, Wanted
from orchestrator.core.model.commands import ConnectionFlags, suggesting_with
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.references import CLUSTER_NAME, HUB, InputError, Ref, parse_ref
from orchestrator.engine.cache.cluster import ClusterOptions
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.delayed_watches import DelayedWatches
from orchestrator.engine.cache.last_known import load_last_known
from orchestrator.engine.cache.remotes import apply_spec, check_host, connect_remote
from orchestrator.engine.executor.errors import is_forbidden
from orchestrator.engine.monitor import Monitor
from orchestrator.engine.resources import REMOTE_CLUSTERS, kind_of
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError
from orchestrator.packs.loading import load_folders

_DAEMON_NAMESPACE = "unwind-system"


@dataclass
class Connection:
    clusters: ClusterSet
    namespace: str  # the default
    contexts: dict[str, str]  # of the clusters that came from the kubeconfig
    forbidden: set[str] = field(default_factory=set)  # RemoteClusters whose credentials the caller may not read

    @property
    def sees_everything(self) -> bool:
        views = self.clusters.graph.clusters.values()
        return not self.forbidden and not any(
            view.from_saved_state or any(gap.forbidden for gap in view.gaps) for view in views
        )

    def places(self) -> dict[str, str]:
        """Say which context and server each cluster's name stands for."""
        places = {}
        for name, cluster in self.clusters.by_name.items():
            context = self.contexts.get(name)
            source = f"context {context}" if context else "this Pod's cluster" if name == HUB else "registered"
            places[name] = f"{source} ({cluster.server})" if cluster.server else source
        return places

    def heading(self) -> list[Line]:
        return [[line] for line in place_lines(self.places())]

    def unchecked(self) -> list[str]:
        """Says what the user may not read."""
        found = [f"cluster {name}, whose credentials you may not read" for name in sorted(self.forbidden)]
        if gap := self.clusters.hub.view.gap(kind_of(REMOTE_CLUSTERS), ""):
            found.append(f"you may not read {gap}, so none was taken into account")
        return found

    def notes(self) -> list[str]:
        return [f"unchecked: {each}" for each in self.unchecked()]


@asynccontextmanager
async def connect(
    access: ClusterFlags,
    namespace: str | None = None,
    wanted: Sequence[Wanted] = (),
    *,
    watch: bool = False,
    delay: DelayedWatches | None = None,
    monitor: Monitor | None = None,
    stores: Collection[ApiType] = (),
    allowed_commands: Sequence[str] = (),
) -> AsyncIterator[Connection]:
    """Read every cluster that answers. A hub that cannot be read stops the command."""
    contexts = _contexts(access.clusters)
    hosts = _hosts(access.hosts)
    _check_bare_clusters(access.clusters, wanted, hosts)
    packs = load_folders(access.packs)
    credentials, discovery = await head_start.log_in(access)
    others = {n: await credentials_for(access, c) for n, c in contexts.items()}
    default = namespace or credentials.namespace
    options = ClusterOptions(watch, _namespaces(default, wanted), delay=delay, impatient=True)
    clusters = ClusterSet(credentials, options, monitor or Monitor(), packs, begun=discovery)
    for api in stores:
        clusters.store(api)
    async with AsyncExitStack() as stack:
        stack.enter_context(suggesting_with(_connection_flags(access, contexts)))
        await stack.enter_async_context(clusters)
        connection = Connection(
            clusters, default, {n: each.context for n, each in ({HUB: credentials} | others).items()}
        )
        for name, each in others.items():
            clusters.add(name).connect(each)
        await clusters.settle()
        if clusters.hub.view.contact is not Contact.READY:
            raise Stop(Exit.REFUSED, f"{connection.places()[HUB]} cannot be read: {clusters.hub.view.error}")
        remotes = [remote for name, remote in clusters.remotes.objects.items() if name != HUB]
        await together(_add_remote(connection, remote, allowed_commands) for remote in remotes)
        for name, host in hosts.items():
            if name not in clusters.by_name:
                raise InputError(f"--host {name}: no such cluster; add it with --cluster {name}=CONTEXT")
            clusters.by_name[name].host = Ref(host.type, host.name, host.namespace or default, host.cluster)
        clusters.mark_views_stale()
        await clusters.settle()
        _check_hosts(clusters, hosts)
        await together(_recall(connection, remote) for remote in remotes)
        await clusters.settle()
        yield connection


async def _add_remote(connection: Connection, remote: Object, allowed: Sequence[str]) -> None:
    clusters = connection.clusters
    name = remote["metadata"]["name"]
    cluster = clusters.by_name.get(name) or clusters.add(name)
    try:
        source = apply_spec(cluster, remote)
        # Credentials from --cluster come first.
        if not cluster.has_credentials:
            await connect_remote(clusters.hub.client, cluster, source, allowed)
    except (InputError, KubeError) as error:
        if isinstance(error, KubeError) and is_forbidden(error):
            connection.forbidden.add(name)
        cluster.lacks_credentials(f"{error}; to use a context of your own, add --cluster {name}=CONTEXT")


async def _recall(connection: Connection, remote: Object) -> None:
    """Load the daemon's saved edges for a cluster that does not answer. Without them, it blocks every deletion."""
    clusters = connection.clusters
    cluster = clusters.by_name[remote["metadata"]["name"]]
    if cluster.view.contact is Contact.UNREAD and cluster.name not in connection.forbidden:
        # Any tenant could write a ConfigMap of that name, so only these two namespaces are believed.
        for namespace in dict.fromkeys((_DAEMON_NAMESPACE, *([cluster.secret.namespace] if cluster.secret else ()))):
            with suppress(InputError, KubeError):
                await load_last_known(clusters.hub.client, namespace, cluster, remote)


def _check_hosts(clusters: ClusterSet, hosts: dict[str, Ref]) -> None:
    for name, host in hosts.items():
        home = clusters.graph.clusters.get(host.cluster or HUB)
        if home is None or len(home.catalog.candidates(host.type)) > 1:
            raise InputError(f"--host {name}: the cluster or type of {host} is unknown or ambiguous")


def split_cluster(text: str, flag: str = "") -> tuple[str, str]:
    """Split NAME[=CONTEXT] into the cluster's name and its context."""
    name, equals, context = text.partition("=")
    if name == HUB or not CLUSTER_NAME.fullmatch(name) or (equals and not context):
        raise InputError(f"{flag}{text!r}: give NAME or NAME=CONTEXT, with a lower-case name other than hub")
    return name, context or name


def _contexts(flags: list[str]) -> dict[str, str]:
    contexts: dict[str, str] = {}
    for name, context in (split_cluster(flag, "--cluster ") for flag in flags):
        if contexts.setdefault(name, context) != context:
            raise InputError(f"--cluster {name} is given twice, with different contexts")
    return contexts


def _check_bare_clusters(flags: list[str], wanted: Sequence[Wanted], hosts: dict[str, Ref]) -> None:
    """Refuse a `--cluster NAME` that nothing else names. Its author expects it to switch cluster, as in kubectl."""
    named = {*(item.cluster for item in wanted), *hosts, *(host.cluster for host in hosts.values())}
    for name in flags:
        if "=" not in name and name not in named:
            raise InputError(
                f"--cluster {name} does not switch cluster, as it does in kubectl, so this would act on another one. "
                f"To work in {name}, use --context {name}. To look in it as well, use --cluster {name}={name}"
            )


def _connection_flags(access: ClusterFlags, contexts: dict[str, str]) -> ConnectionFlags:
    single = {"--kubeconfig": access.kubeconfig, "--as": access.user, "--as-uid": access.uid}
    shared = [f"{flag}={value}" for flag, value in single.items() if value]
    shared += [f"--as-group={group}" for group in access.groups]
    planning = [f"--host={host}" for host in access.hosts]
    planning += [f"--packs={folder}" for folder in access.packs]
    hub = {HUB: access.context} if access.context else {}
    return ConnectionFlags(tuple(shared), hub | contexts, tuple(planning))


def _hosts(flags: list[str]) -> dict[str, Ref]:
    hosts = {}
    for flag in flags:
        name, equals, text = flag.partition("=")
        if not equals or name in hosts:
            raise InputError(f"--host {flag!r}: give NAME=REF, once for a cluster")
        hosts[name] = parse_ref(text)
        check_host(name, hosts[name])
    return hosts


def _namespaces(default: str, wanted: Sequence[Wanted]) -> set[str]:
    """Return the namespaces to list in, for a caller who may not list a type across the cluster."""
    return {default, *(item.name if item.is_of(NAMESPACE_TYPE) else item.namespace for item in wanted)} - {""}
