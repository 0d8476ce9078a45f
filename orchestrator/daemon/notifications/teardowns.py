"""Notifies when a Teardown awaits approval, is stuck, or has ended. It reads only statuses, so no run waits for it.

A new leader repeats the notification for each Teardown that still needs someone, as the last leader's may be lost.
"""

import asyncio
from dataclasses import dataclass, field

from orchestrator.daemon.api.attention import attention_of, phase_of, waits_of
from orchestrator.daemon.api.shapes import Attention
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.notifications.messages import Event, about_teardown
from orchestrator.daemon.notifications.owners import owner_of_teardown
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import is_selected, selector
from orchestrator.engine.tasks import listening
from orchestrator.kube.client import Object

# A running Teardown becomes stuck with no change to its status.
_LOOK_EVERY = 5.0


@dataclass
class _Followed:
    teardown: Object  # as last seen
    owner: str  # found at the start, while the targets still exist
    told: set[tuple[Event, str]] = field(default_factory=set)


async def notify_of_teardowns(replica: Replica) -> None:
    if not replica.settings.notification_url_file:
        return
    follower = _Follower(replica)
    with listening(replica.teardowns.listeners, follower.look_at):
        while True:
            for key in list(replica.teardowns.objects):
                follower.look_at(key)
            await asyncio.sleep(_LOOK_EVERY)


class _Follower:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._mine = selector(replica.settings.teardown_selector)
        self._unfinished: dict[str, _Followed] = {}

    def look_at(self, key: str) -> None:
        """Handles a change to one Teardown: notifies if it has ended, or else checks whether it needs attention."""
        teardown = self._replica.teardowns.objects.get(key)
        if teardown is None or is_finished(teardown):
            if followed := self._unfinished.pop(key, None):
                event = Event(phase_of(teardown)) if teardown else Event.CANCELLED
                self._replica.outbox.put(about_teardown(event, teardown or followed.teardown, followed.owner))
        elif is_selected(self._mine, teardown):
            if key not in self._unfinished:
                self._unfinished[key] = _Followed(teardown, owner_of_teardown(self._replica.clusters, teardown))
            self._unfinished[key].teardown = teardown
            self._ask_for_attention(self._unfinished[key])

    def _ask_for_attention(self, followed: _Followed) -> None:
        """Notifies once for each digest to approve, and once for each reason for being stuck."""
        teardown = followed.teardown
        attention = attention_of(teardown)
        if attention is Attention.APPROVAL:
            event = Event.AWAITING_APPROVAL
            cause = teardown["status"]["digest"]
        elif attention is Attention.STUCK:
            event = Event.STUCK
            _, cause, _ = waits_of(teardown)[0]
        else:
            return
        if (event, cause) not in followed.told:
            followed.told.add((event, cause))
            self._replica.outbox.put(about_teardown(event, teardown, followed.owner))
