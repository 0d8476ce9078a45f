"""What a Teardown must remember once its targets begin to disappear: what they were, and what was consented to."""

from msgspec import Struct, field

from orchestrator.core.coverage import Contact
from orchestrator.core.links import identify
from orchestrator.core.references import HUB
from orchestrator.core.request import Memory, Target
from orchestrator.daemon.controllers.shelf import Shelf
from orchestrator.daemon.replica import Replica
from orchestrator.engine.fleet import Fleet
from orchestrator.engine.orders import Order, resolve
from orchestrator.engine.resources import TEARDOWNS
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Object
from orchestrator.kube.errors import Unreachable


class Ledger(Struct):
    targets: tuple[Target, ...]
    memory: Memory = field(default_factory=Memory)
    accepted: str = ""  # the digest of the plan that consent is bound to
    known_words: set[str] = set()  # types in its options that were once served; the run may since have removed them


def shelf_of(replica: Replica, teardown: Object) -> Shelf:
    return Shelf(replica, TEARDOWNS, teardown)


async def open_ledger(fleet: Fleet, order: Order) -> Ledger:
    """Resolve the targets for the first time. Raises InputError, or KubeError while a cluster cannot be read."""
    wanted = [target.wanted() for target in order.targets]
    await fleet.settle()
    for name in {HUB, *(item.cluster for item in wanted if item.cluster)}:
        if name not in fleet.clusters:
            raise Unreachable(f"no RemoteCluster is called {name}")
        if (view := fleet.clusters[name].view).contact is not Contact.READY and not fleet.graph.has_ended(name):
            raise Unreachable(f"cluster {name} cannot be read: {view.error}")
    targets = resolve(fleet, wanted)
    # A target created just before its Teardown may not have come down the watch yet, and would count as gone.
    unseen = (target for target in targets if identify(target.cluster, target.uid) not in fleet.graph.records)
    places = {
        (target.cluster, target.namespace, target.type.resource)
        for target in unseen
        if not fleet.graph.has_ended(target.cluster)
    }
    await together(fleet.clusters[cluster].sweep(namespace, resource) for cluster, namespace, resource in places)
    return Ledger(targets)
