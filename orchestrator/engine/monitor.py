"""The callbacks through which the engine reports its work, for display, logs and metrics."""

from orchestrator.core.model.plan import Blocker, Step
from orchestrator.core.model.records import Record
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError


class Monitor:
    """Each method does nothing until a subclass overrides it. `teardown` is empty for the CLI's own run."""

    def wrote(self, verb: str, record: Record, why: str, teardown: str) -> None:
        """A write was accepted: delete, stamp, unlink, change, revert, release, copy, restore or record."""

    def gone(self, step: Step, seconds: float | None, teardown: str) -> None:
        """An object of the plan is gone, this long after its DELETE. None if something else deleted it."""

    def failed(self, step: Step, blocker: Blocker, teardown: str) -> None:
        """A step failed, and will be tried again."""

    def noted(self, message: str, teardown: str) -> None:
        """Something happened that the plan could not foresee."""

    def left(self, remnant: Object, stored: bool) -> None:
        """Something is about to be left behind. A Remnant that could not be stored exists nowhere else."""

    def saved(self, objects: int) -> None:
        """This many objects were written to a backup."""

    def save_failed(self, message: str, teardown: str) -> None:
        """A Teardown's backup or receipt could not be written."""

    def retried(self, cluster: str, error: KubeError) -> None:
        """A request is being sent again."""

    def watch_restarted(self, cluster: str) -> None:
        """A watch broke."""
