"""Applies the credential plugin policy in the user's kuberc file, as kubectl does."""

import os
import shutil
from pathlib import Path
from typing import Literal

import msgspec

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.kubeconfig import parse_all, read_bytes


class _Allowed(msgspec.Struct):
    command: str = ""
    name: str = ""  # what kubectl 1.35 calls the command


class _Preference(msgspec.Struct, rename="camel"):
    credential_plugin_policy: Literal["", "AllowAll", "DenyAll", "Allowlist"] | None = None
    credential_plugin_allowlist: list[_Allowed] | None = None

    def __post_init__(self) -> None:
        if self.credential_plugin_allowlist is not None and self.credential_plugin_policy != "Allowlist":
            raise ValueError("credentialPluginAllowlist needs credentialPluginPolicy: Allowlist")

    def allows(self, command: str) -> bool:
        if self.credential_plugin_policy != "Allowlist":
            return self.credential_plugin_policy != "DenyAll"
        allowed = (entry.command or entry.name for entry in self.credential_plugin_allowlist or ())
        return _resolve(command) in map(_resolve, allowed)


def check_plugin_policy(command: str) -> None:
    """Raises CredentialsError if kuberc forbids the command, or cannot be read."""
    named = os.environ.get("KUBERC")
    file = Path(named or os.path.expanduser("~/.kube/kuberc"))
    if named == "off" or not (named or os.path.exists(file)):
        return
    try:
        documents = parse_all(read_bytes(file), f"kuberc {file}")
        preferences = msgspec.convert(documents, list[_Preference])
    except OSError as error:
        raise CredentialsError(f"cannot read kuberc {file}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise CredentialsError(f"kuberc {file} is wrong: {error}") from None
    if not all(preference.allows(command) for preference in preferences):
        raise CredentialsError(
            f"credential plugin {command!r} is forbidden by credentialPluginPolicy in {file}; "
            "to let it run, set that to Allowlist and add the command to credentialPluginAllowlist"
        )


def _resolve(command: str) -> str:
    return os.path.normpath(shutil.which(command) or command)
