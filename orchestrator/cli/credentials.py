"""Loads the credentials that the command line's flags name."""

from orchestrator.cli.options import ClusterFlags
from orchestrator.core.model.references import InputError
from orchestrator.core.model.times import parse_duration
from orchestrator.kube.credentials import Credentials, from_kubeconfig


async def hub_credentials(access: ClusterFlags) -> Credentials:
    # With an unset shell variable these would fall back to some other cluster, or to the caller's own rights.
    for flag, value in (("--kubeconfig", access.kubeconfig), ("--context", access.context), ("--as", access.user)):
        if value == "":
            raise InputError(f"{flag} is empty")
    return await credentials_for(access, access.context)


async def credentials_for(access: ClusterFlags, context: str | None) -> Credentials:
    timeout = _read_request_timeout(access.request_timeout)
    credentials = await from_kubeconfig(
        access.kubeconfig, context, impersonate=access.user, groups=access.groups, uid=access.uid
    )
    credentials.request_timeout = timeout
    return credentials


def _read_request_timeout(text: str | None) -> float | None:
    """Return the seconds. As for kubectl, a bare number is in seconds, and 0 is never."""
    if text is None:
        return None
    try:
        return parse_duration(f"{text}s" if text.isdecimal() else text)
    except InputError as error:
        raise InputError(f"--request-timeout {error}") from None
