"""The demo's script. Every command really runs, and what it claims is checked against the cloud."""

import shlex
import signal
import sysconfig
from contextlib import ExitStack

from orchestrator.cli.demo.environment import OWN_FOLDERS, STORAGE_CLASS, Environment
from orchestrator.cli.exits import Exit
from orchestrator.cli.output.terminal import ERR, OUT
from orchestrator.sandbox.client import named
from orchestrator.sandbox.cloud import Resource
from orchestrator.sandbox.errors import SandboxError
from orchestrator.sandbox.waiting import wait_for

_STACK = """\
The stack spans two clusters. Its cloud breaks for good if anything goes while it is in use:

    hub   record/www        points at
    edge  app/web           which uses
    hub   database/orders   which lives on
    hub   server/pg"""


_CONTENTS = "the only copy of the holiday photos"


def demo(keep: bool) -> Exit:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    OUT.line("Starting two control planes and the daemon. The first run downloads them from conda-forge.")
    finished = False
    try:
        with ExitStack() as stack:
            env = Environment(stack)
            OUT.write(f"\n{_STACK}\n")
            _with_kubectl(env)
            shop = _with_the_cli(env)
            _with_the_daemon(env)
            _undo(env, shop)
            _with_the_trash(env)
            finished = True
            if keep:
                _hand_over(env)
    except KeyboardInterrupt:
        OUT.line("Stopped. The clusters are gone.")
    except (SandboxError, TimeoutError) as error:
        ERR.line(("error: ", "red"), str(error))
        return Exit.FAILED
    return Exit.DONE if finished else Exit.FAILED


def _with_kubectl(env: Environment) -> None:
    _heading("1. With kubectl")
    stack = env.build_stack("old")
    env.run("kubectl --context edge -n old delete app/web --wait=false")
    env.run("kubectl -n old delete server/pg database/orders record/www --timeout=4s", expect=1)
    wait_for(lambda: stack[-1] in env.cloud.resources and len(env.cloud.refusals) > 1, "the cloud to refuse")
    OUT.line()
    OUT.line(("Stuck for good.", "red"), " The cloud says:")
    OUT.lines(["  ", refusal] for refusal in env.cloud.refusals)


def _with_the_cli(env: Environment) -> list[Resource]:
    _heading("2. The same stack, with Unwind")
    stack = env.build_stack("shop")
    env.run("unwind plan shop/server/pg", expect=Exit.REFUSED)
    env.run("unwind delete shop/server/pg --with-dependents --destroy database,app,record --yes")
    _check_order(env, stack)
    return stack


def _with_the_daemon(env: Environment) -> None:
    _heading("3. Once more, handed to the daemon")
    stack = env.build_stack("staging")
    env.run("unwind delete staging/server/pg --with-dependents --delete-data --submit --yes")
    env.run("kubectl wait teardowns --all --for=condition=Complete --timeout=60s")
    env.run("kubectl get teardowns")
    _check_order(env, stack)


def _undo(env: Environment, stack: list[Resource]) -> None:
    _heading("4. shop was the wrong one: undo")
    env.run("unwind history")
    run = min((env.state / "unwind" / "runs").iterdir())  # a run's name starts with its time
    env.run(f"unwind restore {run.name} --yes", expect=Exit.KEPT)
    wait_for(lambda: all(resource in env.cloud.resources for resource in stack), "the cloud to have the stack again")
    OUT.line()
    OUT.line(("The stack is back in both clusters.", "green"), " The database is a new one: a cloud has no trash.")


def _with_the_trash(env: Environment) -> None:
    _heading("5. A volume's contents come back too, from the trash")
    claim = env.build_volume("blog", "uploads")
    env.file_on(claim).write_text(_CONTENTS)
    env.run("unwind delete namespace/blog --trash 7d --yes")
    env.run("unwind purge --dry-run")
    env.run("unwind restore last --yes")
    file = env.file_on(claim)
    if not file.exists() or file.read_text() != _CONTENTS:
        raise SandboxError("the claim is back without its contents")
    OUT.line()
    OUT.line(("The claim is back, and its volume still holds:", "green"), f" {file.read_text()}")


def _check_order(env: Environment, stack: list[Resource]) -> None:
    destroyed = [resource for resource in env.cloud.destroyed if resource in stack]
    if destroyed != stack:
        raise SandboxError(f"the cloud saw {', '.join(map(str, destroyed)) or 'nothing'} destroyed")
    OUT.line()
    OUT.line(("Nothing stuck, nothing leaked.", "green"), f" The cloud saw: {', then '.join(map(str, destroyed))}.")


def _hand_over(env: Environment) -> None:
    """Builds a stack to play with, prints how to reach it, and waits for Ctrl-C."""
    env.build_stack("play")
    # Left waiting, so that the page has a graph to show.
    spec = {"targets": [{"ref": "play/server/pg"}], "dependents": "Delete", "deleteData": True, "approval": "Manual"}
    env.hub.api.create({**named("unwind.dev/v1alpha1", "Teardown", "play"), "spec": spec})
    _heading("The clusters stay up until Ctrl-C. In another terminal:")
    OUT.lines(
        ["  ", line]
        for line in (
            f"export KUBECONFIG={shlex.quote(str(env.kubeconfig))}",
            *(f"export {name}={shlex.quote(str(env.state))}" for name in OWN_FOLDERS),
            f"export PATH={shlex.quote(str(env.kubectl.parent))}:{shlex.quote(sysconfig.get_path('scripts'))}:$PATH",
            "unwind why old/server/pg",
            "unwind delete play/server/pg --with-dependents",
        )
    )
    OUT.line()
    OUT.line(f"No container really runs there, and a PVC on the hub needs storageClassName: {STORAGE_CLASS}.")
    OUT.line("The cloud's operator runs outside the clusters, so `unwind doctor` reports it as gone.")
    token = env.hub.tokens["admin"]
    OUT.line()
    OUT.line(f"Web page: {env.address}/#token={token}&teardown=play")
    OUT.line(f"Token:    {token}")
    signal.pause()


def _heading(text: str) -> None:
    OUT.line()
    OUT.line((text, "bold"))
