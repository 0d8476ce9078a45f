"""What the parts of one daemon process share."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.expiry import ExpiryState
from orchestrator.daemon.confinement import Confinement
from orchestrator.daemon.notifications.outbox import Outbox
from orchestrator.daemon.settings import Settings
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.remote_tokens import Token
from orchestrator.engine.cache.store import ObjectStore
from orchestrator.engine.executor.run import Run
from orchestrator.kube.client import Client
from orchestrator.kube.lease import Elector

# On whatever the daemon creates for itself. It makes an object part of the installation, and so protected.
OWN_LABELS = {"app.kubernetes.io/name": "unwind"}


class GuardState(Struct, frozen=True):
    guarded: bool
    reason: str
    message: str = ""


@dataclass
class Replica:
    """Writes through `clusters` are fenced by the Lease. Those through `client` are not, so a standby can make them."""

    settings: Settings
    clusters: ClusterSet
    client: Client
    elector: Elector
    teardowns: ObjectStore  # and TeardownRequests, as NAMESPACE/NAME
    remnants: ObjectStore
    confinement: Confinement = field(init=False)
    outbox: Outbox = field(init=False)
    # Only the leader has these.
    runs: dict[str, Run] = field(default_factory=dict)
    expiries: Counter[ExpiryState] = field(default_factory=Counter)
    tokens: dict[str, Token | None] = field(default_factory=dict)  # by cluster; None if it does not expire
    guard: dict[str, GuardState] = field(default_factory=dict)
    guard_listeners: list[Callable[[], None]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.confinement = Confinement(self.settings, self.clusters)
        self.outbox = Outbox(self.settings.notification_url_file)

    @property
    def synced(self) -> bool:
        """Whether the hub has been read. It may be out of reach now."""
        return self.clusters.hub.view.contact is not Contact.UNREAD

    def report_guard(self, cluster: str, state: GuardState) -> None:
        if self.guard.get(cluster) != state:
            self.guard[cluster] = state
            for listener in self.guard_listeners:
                listener()
