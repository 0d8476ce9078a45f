"""Decides whether a TeardownRequest may be planned at all.

The daemon cannot know who wrote a request. The install's admission policy can, and lets only those who may already act
as an account name it. So a request counts only while that policy stands, and only if it is older than the request.
"""

from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, InputError, Type
from orchestrator.core.model.request import Target, Tenant
from orchestrator.daemon.controllers.teardown_status import Phase, PhaseStatus
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.tenants.disclosure import NOT_ADMITTED
from orchestrator.daemon.tenants.viewer import Viewer
from orchestrator.engine.backup.requester import was_enforced
from orchestrator.engine.teardown_spec import TeardownSpec, resolve
from orchestrator.engine.tenancy import check_request, check_targets
from orchestrator.kube.client import Object

_SECRETS = Type("", "Secret", "secrets", True)


class Admission:
    """Admits one request. Methods raise InputError for what can never be admitted, and KubeError."""

    def __init__(self, replica: Replica, tenant: Tenant) -> None:
        self._replica = replica
        self._tenant = tenant
        clusters = replica.clusters
        self.viewer = Viewer(clusters.graph, clusters.hub.client.impersonating(tenant.user), tenant.namespace)
        self._checked: TeardownSpec | None = None

    async def check_spec(self, request: Object, spec: TeardownSpec) -> None:
        if spec == self._checked:
            return
        settings = self._replica.settings
        if self._tenant.namespace == settings.namespace:
            raise InputError("a TeardownRequest is refused in the daemon's own namespace")
        if not await was_enforced(self._replica.client, f"{settings.instance}-requests", request):
            problem = "TeardownRequests are switched off, or were when this one was made"
            raise InputError(f"{problem}: an administrator turns them on with the chart value requests.enabled=true")
        check_request(spec, self._tenant)
        self._checked = spec

    async def check(self, request: Object, spec: TeardownSpec) -> PhaseStatus | None:
        """Checks the spec, and that the account can read each target. Otherwise the outcome would reveal it."""
        await self.check_spec(request, spec)
        clusters = self._replica.clusters
        tenant = self._tenant
        await clusters.settle({HUB})
        targets = resolve(clusters, [target.wanted() for target in spec.targets], tenant.namespace)
        check_targets(targets, tenant)
        for target in targets:
            if not await self._may_read(target):
                message = f"account {tenant.account} may not read {target}, or the daemon may not act as that account"
                return PhaseStatus(Phase.BLOCKED, NOT_ADMITTED, message)
        return None

    async def refusals(self, plan: Plan) -> list[Blocker]:
        """An approval covers only what it showed, so a plan is refused if its digest covers what cannot be shown."""
        if await self.viewer.can_approve(plan):
            return []
        return [Blocker("", Reason.FORBIDDEN, "the account may not read all the data and dependents in the plan")]

    async def _may_read(self, target: Target) -> bool:
        if target.release:
            return await self.viewer.may("list", _SECRETS)
        if target.selector is None:
            return await self.viewer.may_read(target.type, target.name)
        return await self.viewer.may("list", target.type)
