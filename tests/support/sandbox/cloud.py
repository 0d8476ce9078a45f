"""The sandbox's cloud operator, driven by watches so that it reacts at once."""

import contextlib

from orchestrator.sandbox import cloud
from orchestrator.sandbox.cloud import API_VERSION, RETRY_SECONDS, USES
from tests.support.sandbox.controller import Controller, terminating


class CloudOperator(cloud.CloudOperator):
    """A context manager that runs the operator.

    It works only while every object in `needs`, such as its own Deployment and credentials, exists and is not
    terminating. `delay` and `needs` can be changed while it runs.
    """

    def __init__(self, api, cloud, *, delay=0.1, needs=(), namespace=None):
        super().__init__(api, cloud, delay)
        self.needs = list(needs)
        self._namespace = namespace
        self._controllers = contextlib.ExitStack()

    def __enter__(self):
        with contextlib.ExitStack() as controllers:
            for kind in USES:
                controllers.enter_context(Controller(self._api, API_VERSION, kind, self.reconcile, self._namespace))
            self._controllers = controllers.pop_all()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._controllers.close()

    def reconcile(self, obj):
        if not all((found := self._api.find(need)) and not terminating(found) for need in self.needs):
            return RETRY_SECONDS
        return super().reconcile(obj)
