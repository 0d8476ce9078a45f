"""JSON logs, one line an event, and the audit line that each write gets."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from orchestrator.core.model.plan import Blocker, Step
from orchestrator.core.model.records import Record
from orchestrator.engine.monitor import Monitor

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def configure_logs(level: str) -> None:
    stamped: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*stamped, structlog.processors.JSONRenderer()],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries stay at warning whatever the level: below it they print requests.
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(structlog.processors.JSONRenderer(), foreign_pre_chain=stamped)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


@contextmanager
def warn_on(errors: type[Exception] | tuple[type[Exception], ...], event: str, **fields: str) -> Iterator[None]:
    """Like `contextlib.suppress`, but logs the error as a warning."""
    try:
        yield
    except errors as error:
        log.warning(event, **fields, error=str(error))


class AuditLog(Monitor):
    def wrote(self, verb: str, record: Record, why: str, teardown: str) -> None:
        log.info("write", verb=verb, ref=record.ref, uid=record.uid, why=why, teardown=teardown)

    def failed(self, step: Step, blocker: Blocker, teardown: str) -> None:
        log.warning("setback", ref=blocker.ref, reason=blocker.reason, message=blocker.message, teardown=teardown)

    def noted(self, message: str, teardown: str) -> None:
        log.warning("note", message=message, teardown=teardown)

    def save_failed(self, message: str, teardown: str) -> None:
        log.warning("backup failed", message=message, teardown=teardown)
