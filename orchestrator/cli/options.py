"""The flags that commands share, in groups. Nothing heavy is imported here, so that `--help` is quick.

To add a flag, add a field to its group: every command that takes the group then accepts it.
"""

# The helpers below return dataclass fields, not shared defaults.
# ruff: noqa: RUF009
import functools
import inspect
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from enum import StrEnum
from typing import Annotated, Any, get_args

from typer import Argument, Option


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


class Diagram(StrEnum):
    DOT = "dot"
    MERMAID = "mermaid"
    JSON = "json"


Format = Annotated[Output, Option("-o", "--output", help="The form of the result.")]


def _flag(names: str, metavar: str, help: str, **default: Any) -> Any:
    option = Option(*names.split(), metavar=metavar or None, help=help, show_default=False)
    return field(metadata={"cli": option}, **default)


# A flag that takes one value, one that may be repeated, and one that takes none.
_one = functools.partial(_flag, default=None)
_many = functools.partial(_flag, default_factory=list)


def _switch(names: str, help: str) -> Any:
    return _flag(names, "", help, default=False)


_TARGETS = Argument(
    metavar="[TARGETS]...", help="References such as edge:shop/deploy/web, or TYPE NAME...", show_default=False
)


@dataclass(frozen=True)
class TargetFlags:
    """Which objects the command is about."""

    words: list[str] = field(default_factory=list, metadata={"cli": _TARGETS})
    namespace: str | None = _one("-n --namespace", "NAME", "For targets that name none.")
    files: list[str] = _many("-f --filename", "FILE|DIR|-", "The objects in these manifests.")
    recursive: bool = _switch("-R --recursive", "Read folders below DIR too.")
    selector: str | None = _one("-l --selector", "SELECTOR", "The objects with these labels.")


@dataclass(frozen=True)
class ConsentFlags:
    """What a run may do beyond its defaults."""

    with_dependents: bool = _switch("--with-dependents", "Also delete what needs the targets.")
    ignore_dependents: list[str] = _many("--ignore-dependent", "REF", "Go on although this needs a target.")
    ignore_clusters: list[str] = _many("--ignore-cluster", "NAME", "Go on without it if it is unreachable.")
    destroy: list[str] = _many("--destroy", "TYPE", "Consent to destroy the data of this type.")
    delete_data: bool = _switch("--delete-data", "Consent to destroy all data.")
    lift_protection: bool = _switch("--lift-protection", "Consent to switch off a provider's deletion protection.")
    retain: list[str] = _many("--retain", "TYPE", "Keep these objects.")
    orphan: list[str] = _many("--orphan", "TYPE", "Delete these objects, but keep what is behind them.")
    ignore_not_found: bool = _switch("--ignore-not-found", "Succeed although none of the named targets exists.")


@dataclass(frozen=True)
class ClusterFlags:
    """How to reach the clusters."""

    kubeconfig: str | None = _one("--kubeconfig", "FILE", "Default: KUBECONFIG, or ~/.kube/config.")
    context: str | None = _one("--context", "NAME", "The hub's context.")
    user: str | None = _one("--as", "USER", "Act as this user.")
    clusters: list[str] = _many("--cluster", "NAME[=CONTEXT]", "Add a cluster from the kubeconfig.")
    hosts: list[str] = _many("--host", "NAME=REF", "REF is the object that is cluster NAME.")
    packs: list[str] = _many("--packs", "DIR", "Load your own packs.")


# Some commands take only the named fields of a group.
HubOnly = Annotated[ClusterFlags, "kubeconfig", "context", "user"]
AllClusters = Annotated[HubOnly, "clusters"]


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer one parameter for each field of a group, and call the command with the group filled in."""
    groups: dict[str, tuple[Any, list[str]]] = {}
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        parameter = parameter.replace(kind=parameter.KEYWORD_ONLY)
        group, *only = get_args(parameter.annotation) or [parameter.annotation]
        if not is_dataclass(group):
            parameters.append(parameter)
            continue
        flags = [flag for flag in fields(group) if not only or flag.name in only]
        groups[name] = group, [flag.name for flag in flags]
        for flag in flags:
            default = None if flag.default is MISSING else flag.default
            annotation = Annotated[flag.type, flag.metadata["cli"]]  # type: ignore[name-defined]
            parameters.append(parameter.replace(name=flag.name, default=default, annotation=annotation))

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def call(**values: Any) -> None:
        for name, (group, flags) in groups.items():
            values[name] = group(**{flag: value for flag in flags if (value := values.pop(flag)) is not None})
        command(**values)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
