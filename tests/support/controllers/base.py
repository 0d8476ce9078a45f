"""Installs a controller, and runs it under its own ServiceAccount for as long as its Pod runs."""

import contextlib

from tests.support import manifests as m
from tests.support.cluster import create_namespace, install_crds
from tests.support.sandbox.workloads import Workload, controller_manifests


class Installation(contextlib.ExitStack):
    """With `programs` the real controller runs, and without them its stand-in.

    `manifests` has its account, role, binding and Deployment, which lie in `namespace`.
    """

    PROGRAMS = ()  # the controller, then what it calls
    RULES = None  # its resources, by API group
    VERBS = ()  # beyond the usual ones
    KINDS = ()  # the (apiVersion, kind) pairs that the stand-in serves

    def __init__(self, plane, programs=None):
        super().__init__()
        self.plane = plane
        self._programs = programs

    def __enter__(self):
        name = self.PROGRAMS[0]
        if self._programs:
            self._programs.require(*self.PROGRAMS)
        definitions = self._real_crds() if self._programs else [definition(*each) for each in self.KINDS]
        self.crds = install_crds(self.plane, *definitions)
        self.namespace = create_namespace(self.plane, m.unique(name))
        self.manifests = controller_manifests(name, self.namespace, self.RULES, self.VERBS)
        for manifest in self.manifests:
            self.plane.api.apply(manifest)
        self.enter_context(Workload(self.plane, self.manifests[-1], self._run))
        return self

    @contextlib.contextmanager
    def _run(self, token):
        with contextlib.ExitStack() as running:
            if self._programs:
                self._start_program(running.enter_context(self._programs.pod(self.plane, token)))
            else:
                for controller in self._stand_ins(self.plane.client(token=token)):
                    running.enter_context(controller)
            yield

    def _real_crds(self):
        return self._programs.crds(self.PROGRAMS[0])

    def _start_program(self, pod):
        raise NotImplementedError

    def _stand_ins(self, api):
        raise NotImplementedError


def definition(api_version, kind):
    group, _, version = api_version.partition("/")
    crd = m.crd(group, kind)
    crd["spec"]["versions"][0]["name"] = version
    return crd
