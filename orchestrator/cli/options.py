"""The flags that commands share, in groups. Nothing heavy is imported here, so that `--help` is quick.

To add a flag, add a field to its group: every command that takes the group then accepts it.
"""

# The helpers below return dataclass fields, not shared defaults.
# ruff: noqa: RUF009
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any

from orchestrator.cli.declarations import Flag


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    NAME = "name"
    COMPACT_JSON = "compact-json"

    @property
    def syntax(self) -> str:
        return "yaml" if self is PlanFormat.YAML else "json"


class DryRun(StrEnum):
    NONE = "none"
    CLIENT = "client"
    SERVER = "server"


class GraphFormat(StrEnum):
    DOT = "dot"
    MERMAID = "mermaid"
    JSON = "json"


Format = Annotated[Output, Flag("-o --output text|json|yaml", "The form of the result.", "-o json")]


def _one(usage: str, help: str, example: str, default: object = None) -> Any:
    """Declare a flag that takes one value."""
    return field(default=default, metadata={"flag": Flag(usage, help, example)})


def _many(usage: str, help: str, example: str) -> Any:
    """Declare a flag that may be repeated."""
    return field(default_factory=list, metadata={"flag": Flag(usage, help, example)})


def _switch(usage: str, help: str, example: str) -> Any:
    """Declare a flag that takes no value."""
    return _one(usage, help, example, default=False)


@dataclass(frozen=True)
class TargetFlags:
    """Which objects the command is about."""

    HEADING = "Targets"

    words: list[str] = _many(
        "TARGET",
        "As for kubectl: TYPE/NAME, or TYPE and names. In full, a target is [CLUSTER:][NAMESPACE/]TYPE/NAME.",
        "shop/deploy/web",
    )
    namespace: str | None = _one(
        "-n --namespace NAME", "The namespace of the targets that name none.", "-n shop deploy/web"
    )
    files: list[str] = _many(
        "-f --filename FILE", "The objects in this manifest or folder; - is standard input.", "-f app.yaml"
    )
    recursive: bool = _switch("-R --recursive", "With -f, read subfolders too.", "-f manifests/ -R")
    selector: str | None = _one(
        "-l --selector SELECTOR", "The objects of the given types that have these labels.", "deploy,svc -l app=web"
    )
    field_selector: str | None = _one(
        "--field-selector SELECTOR",
        "The objects of the given types that have these field values.",
        "pods --field-selector status.phase=Failed",
    )
    everything: bool = _switch("--all", "Every object of the given types in the namespace.", "-n shop jobs --all")
    all_namespaces: bool = _switch("-A --all-namespaces", "Select in every namespace.", "deploy -A -l app=web")
    older_than: str | None = _one(
        "--older-than DURATION",
        "Only the targets that were created at least this long ago. The units are s, m, h, d and w.",
        "ns -l env=preview --older-than 3d",
    )
    kustomize: str | None = _one(
        "-k --kustomize DIR", "The objects of this kustomization. Needs kubectl.", "-k overlays/old"
    )
    releases: list[str] = _many("--helm-release NAME", "Uninstall this Helm release.", "-n shop --helm-release web")
    drain: list[str] = _many(
        "--drain CLUSTER",
        "Everything that would outlast this cluster if it were destroyed, such as load balancers and volumes. "
        "The cluster of the current context is called hub.",
        "--drain hub",
    )


@dataclass(frozen=True)
class AbandonFlags:
    """What `abandon` may do beyond its defaults."""

    HEADING = "What is let go"

    alike: bool = _switch(
        "--alike",
        "Also let go of everything that is stuck for the same root cause; with -n, only in that namespace.",
        "-n shop database/main --alike",
    )
    force: bool = _switch(
        "--force", "Go on even if the finalizer's controller may still be running.", "shop/database/main --force"
    )
    delete_data: bool = _switch(
        "--delete-data",
        "Consent to the garbage collector deleting the data that these objects own.",
        "shop/database/main --delete-data",
    )
    yes: bool = _switch("-y --yes", "Do not ask. Needed where there is no terminal.", "shop/database/main --yes")


@dataclass(frozen=True)
class ConsentFlags:
    """What a run may do beyond its defaults."""

    HEADING = "What may go, and what stays"

    with_dependents: bool = _switch(
        "--with-dependents", "Also delete the objects that need the targets.", "secret/db --with-dependents"
    )
    with_releases: bool = _switch(
        "--with-releases",
        "Also uninstall the Helm releases that a target Namespace stores, with their objects outside it.",
        "ns/shop --with-releases",
    )
    with_claims: bool = _switch(
        "--with-claims",
        "Also delete the PVCs that the StatefulSets in the plan made. Their data still needs consent.",
        "--helm-release pg --with-claims --delete-data",
    )
    ignore_dependents: list[str] = _many(
        "--ignore-dependent REF",
        "Go on although this object needs a target. The object stays, and may break.",
        "secret/db --ignore-dependent deploy/web",
    )
    ignore_clusters: list[str] = _many(
        "--ignore-cluster NAME", "Go on without this cluster if it is unreachable.", "ns/shop --ignore-cluster edge"
    )
    trash: str | None = _one(
        "--trash DURATION",
        "Keep the volumes that would be erased for this long, so that `unwind restore` can bring them back. It is "
        "consent for those volumes only.",
        "ns/shop --trash 7d",
    )
    destroy: list[str] = _many(
        "--destroy TYPE", "Consent to destroy the data behind objects of this type.", "ns/shop --destroy pvc"
    )
    delete_data: bool = _switch(
        "--delete-data", "Consent to destroy all the data that the plan lists.", "ns/shop --delete-data"
    )
    lift_protection: bool = _switch(
        "--lift-protection",
        "Consent to switch off a cloud provider's deletion protection. It never overrides unwind.dev/policy=Protect.",
        "ns/shop --delete-data --lift-protection",
    )
    retain: list[str] = _many(
        "--retain TYPE",
        "Keep the objects of this type, and what they need, such as their Namespace. If that keeps a target, the exit "
        "code is 4.",
        "ns/shop --retain pvc",
    )
    orphan: list[str] = _many(
        "--orphan TYPE",
        "Delete the objects of this type, but keep the volume or cloud resource behind them. The Secrets that hold "
        "its credentials or its key are kept too. That keeps their Namespace. "
        "If that is a target, the exit code is 4.",
        "ns/shop --orphan pvc",
    )
    no_hooks: bool = _switch("--no-hooks", "Do not run a Helm release's delete hooks.", "--helm-release web --no-hooks")
    ignore_not_found: bool = _switch(
        "--ignore-not-found", "Succeed although none of the named targets exists.", "ns/shop --ignore-not-found"
    )


@dataclass(frozen=True)
class ClusterFlags:
    """How to reach the clusters."""

    HEADING = "Clusters and credentials"

    kubeconfig: str | None = _one(
        "--kubeconfig FILE", "The kubeconfig. Default: $KUBECONFIG, or ~/.kube/config.", "--kubeconfig ci.yaml"
    )
    context: str | None = _one("--context NAME", "The cluster to work in. References call it hub.", "--context staging")
    user: str | None = _one("--as USER", "Act as this user.", "--as alice")
    groups: list[str] = _many(
        "--as-group GROUP", "With --as, act as a member of this group.", "--as alice --as-group developers"
    )
    uid: str | None = _one("--as-uid UID", "With --as, act with this UID.", "--as alice --as-uid 1001")
    request_timeout: str | None = _one(
        "--request-timeout DURATION",
        "Give up on one request after this long, and try it again; 0 is never. It does not limit the whole run.",
        "--request-timeout 30s",
    )
    clusters: list[str] = _many(
        "--cluster NAME=CONTEXT",
        "Add a further cluster from the kubeconfig. Unlike in kubectl, only --context switches cluster.",
        "--cluster edge=prod-eu",
    )
    hosts: list[str] = _many(
        "--host NAME=REF",
        "Say that deleting the object REF destroys the cluster NAME.",
        "--host edge=clusters.eks.aws.upbound.io/edge",
    )
    packs: list[str] = _many("--packs DIR", "Load your own descriptions of operators.", "--packs ./packs")


@dataclass(frozen=True)
class PlanFlags:
    """How a plan is made and shown."""

    HEADING = "The plan"

    keep_going: bool = _switch(
        "--keep-going", "Leave refused targets whole, do the rest, and exit 4.", "ns -l env=preview --keep-going"
    )
    digest: str | None = _one(
        "--digest DIGEST",
        "Go on without asking, but only if the plan still has the digest that `unwind plan` printed.",
        "ns/shop --digest 9f2c41d07ab3e655",
    )
    full: bool = _switch(
        "--full", "Show every object, what it waits for, every note and every event of the run.", "ns/shop --full"
    )
    output: PlanFormat = _one(
        "-o --output FORMAT",
        "The form of the result: text, json, yaml, name, or compact-json, which lists shared waits only once.",
        "ns/shop -o json",
        default=PlanFormat.TEXT,
    )


@dataclass(frozen=True)
class RunFlags:
    """How a plan is confirmed and carried out."""

    HEADING = "The run"

    yes: bool = _switch(
        "-y --yes", "Do not ask. Needed where there is no terminal. It is not consent to destroy data.", "ns/shop --yes"
    )
    interactive: bool = _switch("-i --interactive", "Ask, even with --yes or --digest.", "ns/shop -i")
    dry_run: DryRun = _one(
        "--dry-run none|client|server",
        "Only show the plan, as `unwind plan` does. A value is optional, and follows an equals sign.",
        "ns/shop --dry-run=server",
        default=DryRun.NONE,
    )
    wait: bool | None = _one(
        "--wait", "With false, keep the order but end once the last objects are terminating.", "ns/shop --wait=false"
    )
    timeout: str | None = _one(
        "--timeout DURATION", "Stop after this long; 0 is never. Default: 10m.", "ns/shop --timeout 30m"
    )
    submit: bool = _switch(
        "--submit", "Hand the run to the daemon, as a Teardown, and return at once.", "ns/shop --submit"
    )
    service_account: str | None = _one(
        "--service-account NAME",
        "With --submit, make a TeardownRequest that runs as this ServiceAccount.",
        "-n shop deploy/web --submit --service-account ci",
    )


@dataclass(frozen=True)
class BackupFlags:
    """What is saved for `unwind restore`."""

    HEADING = "The backup"

    backup: str | None = _one(
        "--backup DIR", "Save manifests below DIR. Default: $XDG_STATE_HOME/unwind/runs.", "--backup ./backups"
    )
    no_backup: bool = _switch("--no-backup", "Save no manifests, so the run cannot be undone.", "ns/shop --no-backup")
    backup_secrets: bool = _switch(
        "--backup-secrets",
        "Put secret values in the readable files of --backup DIR too.",
        "--backup ./backups --backup-secrets",
    )


# Some commands take only the named fields of a group.
HubOnly = Annotated[ClusterFlags, "kubeconfig", "context", "user", "groups", "uid", "request_timeout"]
AllClusters = Annotated[HubOnly, "clusters"]
