"""Fixtures for tests on real control planes. tests/README.md describes them."""

import contextlib
import json
import os
import sys
from pathlib import Path

import pytest

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.cloud import CRDS, Cloud
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.support.cluster import create_namespace, install_crds
from tests.support.commands import Runner
from tests.support.daemon import Daemon, install_unwind
from tests.support.install import ChartAccounts
from tests.support.manifests import unique
from tests.support.order import OrderWatcher
from tests.support.programs import Programs
from tests.support.remedies import Advice
from tests.support.sandbox.cloud import CloudOperator
from tests.support.sandbox.controller import Controller, clears_finalizer
from tests.support.sandbox.plane import ControlPlane
from tests.support.storage.real import RealStorage
from tests.support.storage.stand_in import StandInStorage
from tests.support.sweep import Sweeper
from tests.support.writes import Writes


@pytest.fixture(scope="session")
def _sweepers():
    """One for each shared plane that has been started, by its name."""
    return {}


def _shared_plane(name, sweepers):
    with ControlPlane(name) as plane:
        sweepers[name] = Sweeper(plane)
        yield plane
        del sweepers[name]


@pytest.fixture(scope="session")
def hub(_sweepers):
    yield from _shared_plane("hub", _sweepers)


@pytest.fixture(scope="session")
def edge(_sweepers):
    yield from _shared_plane("edge", _sweepers)


@pytest.fixture(scope="module", autouse=True)
def _sweep_after_module(_sweepers):
    yield
    for sweeper in _sweepers.values():
        sweeper.after_module()


@pytest.fixture(autouse=True)
def _sweep_after_test(_sweepers):
    # Being autouse, this ends after the test's other fixtures, when its controllers and daemons have stopped.
    for sweeper in _sweepers.values():
        sweeper.before_test()
    yield
    for sweeper in _sweepers.values():
        sweeper.after_test()


@pytest.fixture
def _audited_planes(_sweepers):
    return [sweeper.plane for sweeper in _sweepers.values()]


@pytest.fixture
def private_plane(_audited_planes):
    """Starts a plane for this test alone; takes ControlPlane's arguments."""
    with contextlib.ExitStack() as stack:

        def start(name="private", *, audit=True, **options):
            plane = stack.enter_context(ControlPlane(name, audit=audit, **options))
            if audit:
                _audited_planes.append(plane)
            return plane

        yield start


@pytest.fixture
def _namespace_name():
    return unique()


@pytest.fixture
def ns(hub, _namespace_name):
    """The name of a fresh Namespace on the hub."""
    return create_namespace(hub, _namespace_name)


@pytest.fixture
def edge_ns(edge, _namespace_name):
    """A fresh Namespace on the edge, with the same name as `ns`."""
    return create_namespace(edge, _namespace_name)


@pytest.fixture
def order():
    with OrderWatcher() as watcher:
        yield watcher


@pytest.fixture
def writes(_audited_planes):
    return Writes(_audited_planes)


@pytest.fixture
def kubeconfig(_sweepers, tmp_path):
    """Writes a kubeconfig with a context for each plane: those given, or else the shared ones that are running."""

    def write(*planes, user="unwind", **options):
        planes = planes or [_sweepers[name].plane for name in ("hub", "edge") if name in _sweepers]
        assert planes, "ask for the `hub` fixture, or pass kubeconfig=kubeconfig(plane)"
        contexts = {plane.name: plane.context(user, **options) for plane in planes}
        return write_kubeconfig(tmp_path / unique("kubeconfig"), contexts)

    return write


@pytest.fixture
def unwind(hub, kubeconfig):
    """The CLI, as the cluster administrator `unwind`."""
    with Runner([sys.executable, "-m", "orchestrator"], kubeconfig) as runner:
        yield runner


@pytest.fixture
def kubectl(kubeconfig):
    with Runner([binary("kubectl")], lambda: kubeconfig(user="admin")) as runner:
        yield runner


@pytest.fixture
def helm(kubeconfig):
    with Runner([binary("helm")], lambda: kubeconfig(user="admin")) as runner:
        yield runner


@pytest.fixture
def advice(unwind, kubeconfig, tmp_path, request):
    """Follows printed remedies. A test that is marked with `remedy_for` fails unless it met each of those reasons."""
    advice = Advice(unwind, kubeconfig, tmp_path)
    yield advice
    assert getattr(request.function, "remedies", set()) <= advice.met


@pytest.fixture
def _stand_ins():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def controller(_stand_ins):
    """Runs `reconcile(obj)` for each object of a type until the test ends."""

    def start(plane, api_version, kind, reconcile, namespace=None):
        return _stand_ins.enter_context(Controller(plane.client("operator"), api_version, kind, reconcile, namespace))

    return start


@pytest.fixture
def slow_finalizer(controller):
    """Clears a finalizer `delay` seconds after an object starts, and returns that finalizer's name."""

    def start(plane, namespace, delay=0.2, api_version="v1", kind="ConfigMap"):
        finalizer = f"example.com/{unique('slow')}"
        controller(plane, api_version, kind, clears_finalizer(plane.client("operator"), finalizer, delay), namespace)
        return finalizer

    return start


@pytest.fixture
def cloud():
    return Cloud()


@pytest.fixture
def cloud_operator(cloud, _stand_ins):
    """Runs the stand-in operator on a plane; takes CloudOperator's options. Its CRDs stay for the session."""

    def start(plane, **options):
        install_crds(plane, *CRDS, keep=True)
        return _stand_ins.enter_context(CloudOperator(plane.client("operator"), cloud, **options))

    return start


@pytest.fixture(scope="session")
def programs():
    if not (folder := os.environ.get("UNWIND_CONTROLLERS")):
        pytest.skip("UNWIND_CONTROLLERS does not name a folder of other projects' controllers")
    return Programs(Path(folder).absolute())


@pytest.fixture
def storage(_stand_ins):
    """Runs the stand-in CSI driver on a plane; takes Storage's options."""
    return lambda plane, **options: _stand_ins.enter_context(StandInStorage(plane, **options))


@pytest.fixture(params=["stand-in", "real"])
def _programs_if_real(request):
    return request.getfixturevalue("programs") if request.param == "real" else None


@pytest.fixture
def any_controller(_programs_if_real, _stand_ins):
    """Installs one of `tests.support.controllers`. The test runs with its stand-in, and again with the real one."""
    return lambda installation, plane: _stand_ins.enter_context(installation(plane, _programs_if_real))


@pytest.fixture
def any_storage(_programs_if_real, storage, _stand_ins):
    """Like `storage`, but the test runs a second time, with the real driver."""
    if not (programs := _programs_if_real):
        return storage
    programs.require("hostpathplugin", "csi-provisioner", "csi-snapshotter", "snapshot-controller")
    return lambda plane, **options: _stand_ins.enter_context(RealStorage(plane, programs, **options))


@pytest.fixture
def daemon_ns(hub):
    """The daemon's own Namespace, on a hub that has Unwind's CRDs."""
    install_unwind(hub)
    return create_namespace(hub, unique("unwind"))


@pytest.fixture
def daemon(hub, unwind, daemon_ns, kubeconfig, tmp_path):
    """Starts `unwind serve` with these settings, and waits for a line of its log. The guard is off unless asked for.

    Unless it is given a kubeconfig, it runs under the chart's own account, and the test fails if RBAC refuses it.
    """
    accounts = ChartAccounts(hub, kubeconfig)

    def start(*flags, until="leading", kubeconfig=None, env=None, confined_to=(), **settings):
        defaults = {"namespace": daemon_ns, "listen": "127.0.0.1:0", "guard": "Off", "leaseSeconds": 4}
        settings = defaults | {"confined": bool(confined_to)} | settings
        config = tmp_path / unique("settings")
        config.write_text(json.dumps(settings))
        kubeconfig = kubeconfig or accounts.kubeconfig_for(settings, confined_to)
        process = unwind.start("serve", "--config", config, *flags, kubeconfig=kubeconfig, env=env)
        running = Daemon(process, settings["namespace"])
        running.wait_for_log(until)
        return running

    yield start
    assert accounts.refusals() == set()
