"""The file that holds the URL, and the queue's limit."""

import asyncio

import pytest
from structlog.testing import capture_logs

from orchestrator.daemon.notifications.messages import Event, Notification
from orchestrator.daemon.notifications.outbox import Outbox
from orchestrator.engine.tasks import Tasks
from tests.support import wait_for
from tests.support.receiver import Receiver

NOTIFICATION = Notification(Event.COMPLETED, "teardown/a", [], "", "done", "")


@pytest.mark.parametrize(
    ("text", "encoding", "error"),
    [
        ("{url}", "utf-8", None),
        (" {url} \r\n\r\n", "utf-8-sig", None),
        ("{url}", "utf-16", "is not UTF-8 text"),
        ("", "utf-8", "must hold one URL"),
        ('"{url}"', "utf-8", "must hold one URL"),
        ("{url}\n{url}", "utf-8", "must hold one URL"),
        ("http://127.0.0.1:port/s3cr3t", "utf-8", "did not answer"),
        (None, "", "No such file"),
    ],
)
async def test_the_url_is_read_or_the_log_says_why_not_without_quoting_it(text, encoding, error, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    outbox = Outbox(str(tmp_path / "url"))
    with Receiver() as receiver, capture_logs() as lines:
        if text is not None:
            (tmp_path / "url").write_bytes(text.format(url=receiver.url).encode(encoding))
        outbox.put(NOTIFICATION)
        async with Tasks() as tasks:
            tasks.start(outbox.run())
            await asyncio.to_thread(wait_for, lambda: outbox.results, "the first attempt")
    assert len(receiver.bodies) == (error is None)
    assert [error in line["error"] for line in lines] == ([True] if error else [])
    assert "s3cr3t" not in str(lines)


def test_a_full_queue_drops_what_comes_next():
    outbox = Outbox("url")
    for _ in range(1003):
        outbox.put(NOTIFICATION)
    assert outbox.results == {"dropped": 3}
