"""Runs exec credential plugins, as EKS, GKE and AKS use. A plugin's standard output is secret and is never quoted."""

import asyncio
import contextlib
import os
import re
import shlex
import sys
from datetime import datetime
from typing import Any

import msgspec

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import Exec
from orchestrator.kube.kuberc import check_plugin_policy

_TIMEOUT = 60
_LOGIN_TIMEOUT = 300
# What `*` stands for in an allowed command: a name, region or ARN, but no option, path, URL or shell syntax.
_PLAIN_WORD = re.compile(r"(?!.*(?::/|\.\.))[A-Za-z0-9][A-Za-z0-9_.:/@+-]*")
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")


class PluginCredential(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct):
    status: PluginCredential


async def run_plugin(plugin: Exec, cluster: dict[str, Any], *, trusted: bool) -> PluginCredential:
    """Runs a plugin and returns its credentials. A `trusted` one comes from the user's own kubeconfig.

    Only that kind gets the terminal, or has its stderr shown.
    """
    label = f"credential plugin {plugin.command!r}"
    if trusted:
        check_plugin_policy(plugin.command)
    interactive = trusted and plugin.interactive_mode != "Never" and os.isatty(0)
    on_terminal = trusted and os.isatty(2)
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
            stderr=None if on_terminal else asyncio.subprocess.PIPE if trusted else asyncio.subprocess.DEVNULL,
        )
    except OSError as error:
        hint = f". {plugin.install_hint}" if trusted and plugin.install_hint else ""
        raise CredentialsError(f"cannot run {label}: {error.strerror}{hint}") from None
    except (ValueError, TypeError):
        raise CredentialsError(f"cannot run {label}: its arguments or environment are malformed") from None

    output = await _finish(process, label, _LOGIN_TIMEOUT if interactive or on_terminal else _TIMEOUT)
    return _read_grant(output, label)


async def _finish(process: asyncio.subprocess.Process, label: str, limit: float) -> bytes:
    """Waits for a plugin to succeed, and returns its output. It kills one that takes too long."""
    try:
        async with asyncio.timeout(limit):
            assert process.stdout
            output, said, _ = await asyncio.gather(process.stdout.read(), _relay(process.stderr), process.wait())
    except TimeoutError:
        raise CredentialsError(f"{label} gave no answer in {limit} s") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                process.kill()
                # wait() also waits for the pipes, which a child of the plugin may keep open.
                await asyncio.wait_for(process.wait(), 1)

    if process.returncode:
        raise CredentialsError(f"{label} exited with status {process.returncode}" + (f": {said}" if said else ""))
    return output


def _read_grant(output: bytes, label: str) -> PluginCredential:
    try:
        grant = msgspec.json.decode(output, type=_ExecCredential).status
    except ValueError:
        raise CredentialsError(f"{label} did not print an ExecCredential") from None
    if not grant.token and not grant.client_certificate_data:
        raise CredentialsError(f"{label} gave neither a token nor a client certificate")
    return grant


async def _relay(stderr: asyncio.StreamReader | None) -> str:
    """Copy a plugin's stderr to ours as it arrives, since it may be a login prompt. Return its last words."""
    tail = ""
    while stderr and (text := (await stderr.read(4096)).decode(errors="replace")):
        with contextlib.suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)
        tail = (tail + text)[-300:]
    return tail.strip()


def is_allowed(line: str, plugin: Exec) -> bool:
    """Match a whole command line, such as `AWS_PROFILE=* aws eks get-token --cluster-name *`.

    A program's name alone would not do: its arguments, PATH or LD_PRELOAD can make it do anything.
    Leading assignments name the variables that may be set. `*` stands for one plain word, never for the program.
    """
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise CredentialsError(f"allowed command {line!r} in the daemon's settings: {error}") from None
    variables = {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    args = plugin.args or []
    return (
        words[:1] == [plugin.command]
        and len(words) == len(args) + 1
        and all(map(_fits, words[1:], args))
        and all(v.name in variables and _fits(variables[v.name], v.value) for v in plugin.env or ())
    )


def _fits(pattern: str, word: str) -> bool:
    return _PLAIN_WORD.fullmatch(word) is not None if pattern == "*" else pattern == word
