"""The daemon's settings: a file, and flags that override it. A wrong or unknown one stops it from starting."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from orchestrator.core.model.references import NAMESPACE_NAME, InputError
from orchestrator.core.model.selectors import Selector, parse_selector
from orchestrator.kube.client import Object
from orchestrator.packs.documents import read_file

_Name = Annotated[str, Meta(pattern=f"^{NAMESPACE_NAME.pattern}$")]


class Tls(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    cert_file: str
    key_file: str


class Settings(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    namespace: _Name = "unwind-system"
    instance: _Name = "unwind"  # replicas with the same name share a Lease and stand in for each other
    confined: bool = False  # it works only in the namespaces in which its role is bound
    listen: str = "127.0.0.1:8080"
    tls: Tls | None = None
    # YAML reads a bare Off as false.
    guard: str | bool = "Enforce"
    webhook_listen: str = ""
    webhook_url: str = ""
    webhook_service: _Name = "unwind"
    allowed_commands: tuple[str, ...] = ()
    packs: tuple[str, ...] = ()
    max_requests: Annotated[int, Meta(ge=2, le=1000)] = 32
    lease_seconds: Annotated[float, Meta(ge=1, le=600)] = 12
    backup_days: Annotated[float, Meta(gt=0, le=3650)] = 7
    backup_mebibytes: Annotated[float, Meta(gt=0, le=2048)] = 128
    expiries_per_minute: Annotated[int, Meta(ge=0, le=10_000)] = 20
    stuck_after_seconds: Annotated[float, Meta(ge=0, le=1e9)] = 300
    notification_url_file: str = ""
    teardown_selector: str = ""
    cluster_selector: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __post_init__(self) -> None:
        for text in filter(None, (self.listen, self.webhook_listen)):
            address(text)
        for text in (self.teardown_selector, self.cluster_selector):
            selector(text)
        if self.guard_mode not in ("Enforce", "Warn", "Off"):
            raise InputError(f"guard is {self.guard!r}: use Enforce, Warn or Off")
        if not self.listen:
            raise InputError("listen is empty")
        if self.webhook_url and not (self.webhook_listen and self.webhook_url.startswith("https://")):
            raise InputError("webhookUrl must begin with https://, and needs webhookListen")

    @property
    def backup_bytes(self) -> int:
        return int(self.backup_mebibytes * 2**20)

    @property
    def guard_mode(self) -> str:
        return self.guard.strip().capitalize() if isinstance(self.guard, str) else "Enforce" if self.guard else "Off"


def load_settings(path: str | None, flags: dict[str, str]) -> Settings:
    """Raises InputError."""
    documents = [] if path is None else read_file(Path(path))
    if len(documents) > 1:
        raise documents[1].error("the settings are one document, and this is a second")
    values = documents[0].value if documents else {}
    if not isinstance(values, dict):
        raise documents[0].error("the settings must be a map of names to values")
    # A key whose items are all commented out has no value.
    values = {key: value for key, value in values.items() if value is not None} | flags
    if documents:
        return documents[0]._replace(value=values).convert(Settings)
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


def address(text: str) -> tuple[str, int]:
    """Splits HOST:PORT. An empty host is every interface."""
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"{text!r} is not HOST:PORT")
    return host.strip("[]"), int(port)


def selector(text: str) -> Selector:
    return parse_selector(text) if text else Selector()


def is_selected(mine: Selector, obj: Object) -> bool:
    """Whether a Teardown or a RemoteCluster is one that this instance looks after."""
    return mine.matches(obj["metadata"].get("labels") or {})
