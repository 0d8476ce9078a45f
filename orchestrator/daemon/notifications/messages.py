"""Says what each notification contains. No I/O."""

import html
import json
import shlex
from enum import StrEnum

from msgspec import Struct

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.records import Record
from orchestrator.core.model.times import format_date
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.resources import teardown_type
from orchestrator.kube.client import Object

_EXTENSION = 7 * 86400
_TARGETS_NAMED = 3


class Event(StrEnum):
    EXPIRING = "Expiring"
    AWAITING_APPROVAL = "AwaitingApproval"
    STUCK = "Stuck"
    COMPLETED = "Completed"
    FAILED = "Failed"
    EXPIRED = "Expired"
    CANCELLED = "Cancelled"


# How each event is put into words, and what its command does.
_WORDS = {
    Event.AWAITING_APPROVAL: ("awaits approval", "To approve it"),
    Event.STUCK: ("is stuck", "To see why"),
    Event.COMPLETED: ("has completed", "To undo it"),
    Event.FAILED: ("has failed", "To undo it"),
    Event.EXPIRED: ("has stopped", "To undo it"),
    Event.CANCELLED: ("was cancelled", "To undo it"),
}


class Notification(Struct, frozen=True):
    event: Event
    ref: str  # the object that expires, or the Teardown
    targets: list[str]
    owner: str
    message: str
    command: str


def body_of(notification: Notification) -> Object:
    """Builds the JSON body. Slack shows `text`, in which nothing counts as a mention, a link or formatting."""
    lines = [notification.message]
    if notification.owner:
        lines.append(f"Owner: {notification.owner}")
    if notification.command:
        purpose = "To keep it a week longer" if notification.event is Event.EXPIRING else _WORDS[notification.event][1]
        lines.append(f"{purpose}: {notification.command}")
    text = "\n".join(html.escape(_one_line(line), quote=False) for line in lines)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False, "unwind": notification}


def about_expiry(record: Record, date: float, message: str, owner: str) -> Notification:
    command = kubectl("annotate --overwrite", record, f"unwind.dev/expires={format_date(date + _EXTENSION)}")
    return Notification(Event.EXPIRING, record.ref, [record.ref], owner, message, command)


def about_teardown(event: Event, teardown: Object, owner: str) -> Notification:
    namespace, slash, name = key_of(teardown).rpartition("/")
    ref = f"{namespace}{slash}{teardown_type(teardown).kind.lower()}/{name}"
    targets = [_describe_target(target) for target in teardown["spec"]["targets"]]
    more = f" and {len(targets) - _TARGETS_NAMED} more" if len(targets) > _TARGETS_NAMED else ""
    message = f"{ref}, of {', '.join(targets[:_TARGETS_NAMED])}{more}, {_WORDS[event][0]}"
    if event is not Event.CANCELLED and (detail := (teardown.get("status") or {}).get("message")):
        message += f": {detail}"
    return Notification(event, ref, targets, owner, message, _command(event, teardown))


def _command(event: Event, teardown: Object) -> str:
    metadata = teardown["metadata"]
    status = teardown.get("status") or {}
    where = ("-n", metadata["namespace"]) if "namespace" in metadata else ()
    name = f"{teardown_type(teardown).kind.lower()}/{metadata['name']}"
    if event is Event.AWAITING_APPROVAL:
        patch = json.dumps({"spec": {"approvedDigest": status["digest"]}})
        return shlex.join(("kubectl", "patch", *where, name, "--type", "merge", "-p", patch))
    if event is Event.STUCK:
        return shlex.join(("kubectl", "describe", *where, name))
    if "startedAt" not in status or teardown["spec"].get("backup") == "None":
        return ""
    # By the time someone runs this, the Teardown may be gone, and another may have its name.
    place = ("-n", status["backupNamespace"]) if "backupNamespace" in status else where
    return shlex.join(("unwind", "restore", f"{name}@{metadata['uid']}", *place))


def _describe_target(target: Object) -> str:
    if "ref" in target:
        return str(target["ref"])
    if target.get("drain"):
        return f"cluster {target.get('cluster', 'hub')}"
    what = f"Helm release {target['helmRelease']}" if "helmRelease" in target else f"selected {target.get('type')}"
    return f"{what} in {target['namespace']}" if "namespace" in target else what


def _one_line(text: str) -> str:
    """Replaces line breaks and control characters, so that an object's text cannot pass for a line of Unwind's."""
    return "".join(character if character.isprintable() else " " for character in text)
