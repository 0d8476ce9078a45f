"""The loop that the daemon's small controllers share."""

import asyncio
from collections.abc import Awaitable, Callable

from orchestrator.engine.tasks import wait_for

_RETRY_AFTER = 5.0
# Some things, such as a certificate's age, change without an event.
_RESYNC_AFTER = 300.0


async def reconcile_forever(reconcile: Callable[[], Awaitable[bool]], changed: asyncio.Event, pause: float) -> None:
    """Calls `reconcile` at once, again whenever `changed` is set, and again soon if it returns False.

    Passes are at least `pause` seconds apart, so a burst of changes costs one. A change during a pass causes another.
    """
    while True:
        succeeded = await reconcile()
        await asyncio.sleep(pause)
        await wait_for(changed, _RESYNC_AFTER if succeeded else _RETRY_AFTER)
