"""Exec credential plugins, as EKS, GKE and AKS use. A plugin's standard output is secret and is never quoted."""

import asyncio
import contextlib
import os
from datetime import datetime
from typing import Any

import msgspec

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import Exec

_TIMEOUT = 60
_INTERACTIVE_TIMEOUT = 300


class Grant(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: Grant


async def run_plugin(plugin: Exec, cluster: dict[str, Any], *, trusted: bool) -> Grant:
    """Only a plugin from the user's own kubeconfig (`trusted`) gets the terminal, or has its complaints quoted."""
    label = f"credential plugin {plugin.command!r}"
    interactive = trusted and plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise CredentialsError(f"{label} needs a terminal")
    spec = {"interactive": interactive} | ({"cluster": cluster} if plugin.provide_cluster_info else {})
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = os.environ | {variable.name: variable.value for variable in plugin.env or ()}
    try:
        env["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args or (),
            env=env,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=None if interactive else asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = f". {plugin.install_hint}" if trusted and plugin.install_hint else ""
        raise CredentialsError(f"cannot run {label}: {error.strerror}{hint}") from None
    except (ValueError, TypeError):
        raise CredentialsError(f"cannot run {label}: its arguments or environment are malformed") from None

    limit = _INTERACTIVE_TIMEOUT if interactive else _TIMEOUT
    try:
        async with asyncio.timeout(limit):
            output, complaints = await process.communicate()
    except TimeoutError:
        raise CredentialsError(f"{label} gave no answer in {limit} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                process.kill()
                # wait() also waits for the pipes, which a child of the plugin may keep open.
                await asyncio.wait_for(process.wait(), 1)

    if process.returncode:
        said = complaints.decode(errors="replace").strip()[-300:] if trusted and complaints else ""
        raise CredentialsError(f"{label} exited with status {process.returncode}" + (f": {said}" if said else ""))
    try:
        grant = msgspec.json.decode(output, type=_ExecCredential).status
    except ValueError:
        raise CredentialsError(f"{label} did not print an ExecCredential") from None
    if not grant.token and not grant.client_certificate_data:
        raise CredentialsError(f"{label} gave neither a token nor a client certificate")
    return grant
