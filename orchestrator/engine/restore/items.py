"""What a restore does with one saved object."""

from enum import StrEnum

from msgspec import Struct

from orchestrator.core.model.records import Record
from orchestrator.core.model.references import GroupKind
from orchestrator.engine.backup.format import BackupEntry
from orchestrator.engine.backup.reading import Saved
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType
from orchestrator.packs.manifests.history import kind_of

Place = tuple[str, GroupKind, str, str]  # cluster, kind, namespace and name


class Move(StrEnum):
    CREATE = "create"
    REPAIR = "repair"  # it exists, and the run or an unfinished restore left it changed
    EXISTS = "exists"
    SKIP = "skip"  # it is not meant to be created
    MISSING = "missing"  # it cannot be created


class Item(Struct, eq=False):
    saved: Saved
    move: Move
    reason: str = ""
    live: Record | None = None  # whatever has its name now
    order: int = 0
    needs: tuple["Item", ...] = ()  # the API server refuses it without these
    claim: "Item | None" = None  # for a volume or a snapshot's content, what it was bound to
    replaces: Record | None = None  # for a content, the one that cannot be bound again
    untouched: bool = False  # the run stopped before it deleted this object
    unconfirmed: bool = False  # the run ended without recording whether it deleted this object

    @property
    def entry(self) -> BackupEntry:
        return self.saved.entry

    @property
    def ref(self) -> str:
        return self.entry.ref

    @property
    def manifest(self) -> Object:
        assert self.saved.manifest is not None
        return self.saved.manifest

    @property
    def place(self) -> Place:
        return place_of(self.saved.cluster, self.manifest)

    @property
    def kind(self) -> GroupKind:
        return kind_of(self.manifest)

    @property
    def namespace(self) -> str:
        return str(self.manifest["metadata"].get("namespace", ""))

    @property
    def name(self) -> str:
        return str(self.manifest["metadata"]["name"])

    @property
    def api(self) -> ApiType:
        group, kind = self.kind
        version = self.manifest["apiVersion"].rpartition("/")[2]
        return ApiType(group, version, kind, self.entry.resource, namespaced=bool(self.namespace))

    @property
    def has_survived(self) -> bool:
        """Whether the saved object itself still exists, and is not terminating."""
        return self.live is not None and self.live.uid == self.entry.uid and not self.live.terminating

    @property
    def lost(self) -> str:
        """The data that the run destroyed, and that no restore brings back."""
        return "" if self.has_survived or self.untouched else self.entry.destroys


def place_of(cluster: str, manifest: Object) -> Place:
    metadata = manifest["metadata"]
    return cluster, kind_of(manifest), metadata.get("namespace", ""), metadata["name"]
