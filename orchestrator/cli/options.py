"""The flags that commands share. Nothing heavy is imported here, so that `--help` is quick."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

_TARGETS, _CLUSTERS, _CONSENT = "Targets", "Clusters", "Scope and consent"


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"


class Diagram(StrEnum):
    DOT = "dot"
    MERMAID = "mermaid"
    JSON = "json"


def _many(*names: str, metavar: str, help: str, panel: str) -> object:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


def _switch(*names: str, help: str, panel: str | None = None) -> object:
    return Option(*names, help=help, rich_help_panel=panel)


Words = Annotated[
    list[str] | None,
    Argument(
        metavar="[TARGETS]...", help="References such as edge:shop/deploy/web, or TYPE NAME...", show_default=False
    ),
]
Files = Annotated[
    list[str] | None,
    _many("-f", "--filename", metavar="FILE|DIR|-", help="The objects in these manifests.", panel=_TARGETS),
]
Recursive = Annotated[bool, _switch("-R", "--recursive", help="Read folders below DIR too.", panel=_TARGETS)]
Selector = Annotated[
    str | None, _many("-l", "--selector", metavar="SELECTOR", help="The objects with these labels.", panel=_TARGETS)
]
Namespace = Annotated[
    str | None, _many("-n", "--namespace", metavar="NAME", help="For targets that name none.", panel=_TARGETS)
]

Kubeconfig = Annotated[
    str | None, _many("--kubeconfig", metavar="FILE", help="Default: KUBECONFIG, or ~/.kube/config.", panel=_CLUSTERS)
]
Context = Annotated[str | None, _many("--context", metavar="NAME", help="The hub's context.", panel=_CLUSTERS)]
As = Annotated[str | None, _many("--as", metavar="USER", help="Act as this user.", panel=_CLUSTERS)]
Clusters = Annotated[
    list[str] | None,
    _many("--cluster", metavar="NAME[=CONTEXT]", help="Add a cluster from the kubeconfig.", panel=_CLUSTERS),
]
Hosts = Annotated[
    list[str] | None,
    _many("--host", metavar="NAME=REF", help="REF is the object that is cluster NAME.", panel=_CLUSTERS),
]
IgnoreClusters = Annotated[
    list[str] | None,
    _many("--ignore-cluster", metavar="NAME", help="Go on without it if it is unreachable.", panel=_CLUSTERS),
]
Packs = Annotated[list[str] | None, _many("--packs", metavar="DIR", help="Load your own packs.", panel=_CLUSTERS)]

WithDependents = Annotated[
    bool, _switch("--with-dependents", help="Also delete what needs the targets.", panel=_CONSENT)
]
IgnoreDependents = Annotated[
    list[str] | None,
    _many("--ignore-dependent", metavar="REF", help="Go on although this needs a target.", panel=_CONSENT),
]
DeleteData = Annotated[bool, _switch("--delete-data", help="Consent to destroy data.", panel=_CONSENT)]
LiftProtection = Annotated[
    bool, _switch("--lift-protection", help="Consent to switch off a provider's deletion protection.", panel=_CONSENT)
]
Retain = Annotated[list[str] | None, _many("--retain", metavar="TYPE", help="Keep these objects.", panel=_CONSENT)]
Orphan = Annotated[
    list[str] | None,
    _many("--orphan", metavar="TYPE", help="Delete these objects, but keep what is behind them.", panel=_CONSENT),
]

Format = Annotated[Output, Option("-o", "--output", help="The form of the result.")]
Yes = Annotated[bool, _switch("-y", "--yes", help="Do not ask. Needed where there is no terminal.")]


@dataclass(frozen=True)
class Access:
    """How to reach the clusters."""

    kubeconfig: str | None = None
    context: str | None = None
    user: str | None = None
    clusters: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    packs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Naming:
    """How the targets were named."""

    words: list[str]
    namespace: str | None
    files: list[str] = field(default_factory=list)
    recursive: bool = False
    selector: str | None = None


@dataclass(frozen=True)
class Consent:
    """What a run may do beyond its defaults."""

    with_dependents: bool = False
    ignore_dependents: list[str] = field(default_factory=list)
    ignore_clusters: list[str] = field(default_factory=list)
    delete_data: bool = False
    lift_protection: bool = False
    retain: list[str] = field(default_factory=list)
    orphan: list[str] = field(default_factory=list)
