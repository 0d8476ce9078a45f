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
    YAML = "yaml"


class Report(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    NAME = "name"


class DryRun(StrEnum):
    NONE = "none"
    CLIENT = "client"
    SERVER = "server"


class Diagram(StrEnum):
    DOT = "dot"
    MERMAID = "mermaid"
    JSON = "json"


Format = Annotated[Output, Option("-o", "--output", metavar="text|json|yaml", help="The form of the result.")]


def _flag(names: str, metavar: str, help: str, **default: Any) -> Any:
    option = Option(*names.split(), metavar=metavar or None, help=help, show_default=False)
    return field(metadata={"cli": option}, **default)


# A flag that takes one value, one that may be repeated, and one that takes none.
_one = functools.partial(_flag, default=None)
_many = functools.partial(_flag, default_factory=list)


def _switch(names: str, help: str) -> Any:
    return _flag(names, "", help, default=False)


_TARGETS = Argument(
    metavar="TARGETS",
    help="As for kubectl: TYPE/NAME, or TYPE and names. In full, a target is [CLUSTER:][NAMESPACE/]TYPE/NAME.",
)


@dataclass(frozen=True)
class TargetFlags:
    """Which objects the command is about."""

    HEADING = "Targets"

    words: list[str] = field(default_factory=list, metadata={"cli": _TARGETS})
    namespace: str | None = _one("-n --namespace", "NAME", "For targets that name none.")
    files: list[str] = _many("-f --filename", "FILE|DIR|-", "The objects in these manifests.")
    recursive: bool = _switch("-R --recursive", "Read folders below DIR too.")
    selector: str | None = _one("-l --selector", "SELECTOR", "The objects of TYPE[,TYPE] with these labels: app=web.")
    field_selector: str | None = _one("--field-selector", "SELECTOR", "The objects with these fields.")
    everything: bool = _switch("--all", "Every object of TYPE[,TYPE], in the namespace.")
    all_namespaces: bool = _switch("-A --all-namespaces", "Select in every namespace.")
    older_than: str | None = _one("--older-than", "DURATION", "Only targets created this long ago: 90m, 12h, 3d, 2w.")
    kustomize: str | None = _one("-k --kustomize", "DIR", "The objects of this kustomization. Needs kubectl.")
    releases: list[str] = _many("--helm-release", "NAME", "Uninstall this Helm release.")
    drain: list[str] = _many("--drain", "CLUSTER", "All that would outlast this cluster, or hub, if it were destroyed.")


@dataclass(frozen=True)
class AbandonFlags:
    """What `abandon` may do beyond its defaults."""

    HEADING = "What is let go"

    alike: bool = _switch("--alike", "Also all that is stuck for the same root cause; with -n, in that namespace.")
    force: bool = _switch("--force", "Even where the finalizer's controller may still be running.")
    delete_data: bool = _switch("--delete-data", "Consent to the garbage collector taking the data that they own.")
    yes: bool = _switch("-y --yes", "Do not ask. Needed where there is no terminal.")


@dataclass(frozen=True)
class ConsentFlags:
    """What a run may do beyond its defaults."""

    HEADING = "What may go, and what stays"

    with_dependents: bool = _switch("--with-dependents", "Also delete what needs the targets.")
    ignore_dependents: list[str] = _many("--ignore-dependent", "REF", "Go on although this needs a target.")
    ignore_clusters: list[str] = _many("--ignore-cluster", "NAME", "Go on without it if it is unreachable.")
    destroy: list[str] = _many("--destroy", "TYPE", "Consent to destroy the data of this type.")
    delete_data: bool = _switch("--delete-data", "Consent to destroy all data.")
    lift_protection: bool = _switch("--lift-protection", "Consent to switch off a provider's deletion protection.")
    retain: list[str] = _many("--retain", "TYPE", "Keep these objects, and what they need, such as their Namespace.")
    orphan: list[str] = _many("--orphan", "TYPE", "Delete these objects, but keep the volume or cloud resource behind.")
    no_hooks: bool = _switch("--no-hooks", "Do not run a Helm release's delete hooks.")
    ignore_not_found: bool = _switch("--ignore-not-found", "Succeed although none of the named targets exists.")


@dataclass(frozen=True)
class ClusterFlags:
    """How to reach the clusters."""

    HEADING = "Clusters and credentials"

    kubeconfig: str | None = _one("--kubeconfig", "FILE", "Default: KUBECONFIG, or ~/.kube/config.")
    context: str | None = _one("--context", "NAME", "The cluster to work in. Plans call it hub.")
    user: str | None = _one("--as", "USER", "Act as this user.")
    groups: list[str] = _many("--as-group", "GROUP", "With --as: and as a member of this group.")
    uid: str | None = _one("--as-uid", "UID", "With --as: and with this UID.")
    clusters: list[str] = _many(
        "--cluster",
        "NAME[=CONTEXT]",
        "Look in a further cluster too. Unlike in kubectl, only --context switches cluster.",
    )
    hosts: list[str] = _many("--host", "NAME=REF", "REF is the object that is cluster NAME.")
    packs: list[str] = _many("--packs", "DIR", "Load your own descriptions of operators.")


@dataclass(frozen=True)
class PlanFlags:
    """How a plan is made and shown."""

    HEADING = "The plan"

    keep_going: bool = _switch("--keep-going", "Leave refused targets whole, do the rest, and exit 4.")
    digest: str | None = _one("--digest", "DIGEST", "Go on, without asking, only if the plan still has this digest.")
    full: bool = _switch("--full", "Show every object and note, and what each object waits for.")
    output: Report = _flag("-o --output", "text|json|yaml|name", "The form of the result.", default=Report.TEXT)


@dataclass(frozen=True)
class RunFlags:
    """How a plan is confirmed and carried out."""

    HEADING = "The run"

    yes: bool = _switch("-y --yes", "Do not ask. Needed where there is no terminal. Not consent to destroy data.")
    interactive: bool = _switch("-i --interactive", "Ask, even with --yes or --digest.")
    dry_run: DryRun = _flag(
        "--dry-run", "none|client|server", "Only show the plan, as `unwind plan` does.", default=DryRun.NONE
    )
    wait: bool | None = _one("--wait/--no-wait", "", "With --wait=false, end once the last objects are terminating.")
    timeout: str | None = _one("--timeout", "DURATION", "Stop after this long, such as 90s; 0 is never. Default: 10m.")
    submit: bool = _switch("--submit", "Hand the run to the daemon, as a Teardown, and return at once.")
    service_account: str | None = _one("--service-account", "NAME", "With --submit: make a TeardownRequest as NAME.")


@dataclass(frozen=True)
class BackupFlags:
    """What is saved for `unwind restore`."""

    HEADING = "The backup"

    backup: str | None = _one("--backup", "DIR", "Save manifests below DIR. Default: $XDG_STATE_HOME/unwind/runs.")
    no_backup: bool = _switch("--no-backup", "Save no manifests, so the run cannot be undone.")
    backup_secrets: bool = _switch("--backup-secrets", "Save secret values too, unencrypted.")


# Some commands take only the named fields of a group.
HubOnly = Annotated[ClusterFlags, "kubeconfig", "context", "user", "groups", "uid"]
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
            flag.metadata["cli"].rich_help_panel = vars(group)["HEADING"]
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
