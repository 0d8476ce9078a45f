"""Loads the credentials that the command line's flags name."""

from orchestrator.cli.options import ClusterFlags
from orchestrator.core.model.references import InputError
from orchestrator.kube.credentials import Credentials, from_kubeconfig


async def hub_credentials(access: ClusterFlags) -> Credentials:
    # With an unset shell variable these would fall back to some other cluster, or to the caller's own rights.
    for flag, value in (("--kubeconfig", access.kubeconfig), ("--context", access.context), ("--as", access.user)):
        if value == "":
            raise InputError(f"{flag} is empty")
    return await credentials_for(access, access.context)


async def credentials_for(access: ClusterFlags, context: str | None) -> Credentials:
    return await from_kubeconfig(
        access.kubeconfig, context, impersonate=access.user, groups=access.groups, uid=access.uid
    )
