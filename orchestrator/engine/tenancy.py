"""What a TeardownRequest may ask for. The daemon enforces it, and the CLI checks it before it submits one."""

from collections.abc import Iterable

import msgspec

from orchestrator.core.model.references import HUB, InputError
from orchestrator.core.model.request import Target, Tenant
from orchestrator.engine.teardown_spec import TeardownSpec

MOST_TARGETS = 100

# Any other field waives something that is not the tenant's to waive. A new field is refused until it is listed here.
_ALLOWED = frozenset(
    {
        *("serviceAccountName", "targets", "dependents", "withClaims", "noHooks", "backup"),
        *("deleteData", "destroy", "liftProtection", "retain", "orphan"),
        *("approval", "approvedDigest", "suspend", "expiresAt"),
    }
)


def check_request(spec: TeardownSpec, tenant: Tenant) -> None:
    """Raises InputError if a tenant may not ask for this. It reads only the spec, so it reveals no object."""
    if refused := sorted(msgspec.to_builtins(spec).keys() - _ALLOWED):
        raise InputError(f"a TeardownRequest cannot set spec.{refused[0]}: that takes a Teardown")
    if len(spec.targets) > MOST_TARGETS:
        raise InputError(f"a TeardownRequest takes at most {MOST_TARGETS} targets: use a selector")
    for number, target in enumerate(spec.targets):
        wanted = target.wanted()
        if wanted.cluster not in ("", HUB) or wanted.namespace not in ("", tenant.namespace):
            raise _outside(f"spec.targets[{number}]", tenant)


def check_targets(targets: Iterable[Target], tenant: Tenant) -> None:
    """Raises InputError for a target outside the namespace. Only a resolved one shows that it is cluster-scoped."""
    for target in targets:
        if not (tenant.namespace and tenant.contains(target)):
            raise _outside(str(target), tenant)


def _outside(what: str, tenant: Tenant) -> InputError:
    return InputError(f"{what} is outside namespace {tenant.namespace}, and a TeardownRequest reaches nothing there")
