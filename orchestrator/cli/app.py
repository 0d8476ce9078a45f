"""Lists the commands, in the order in which `--help` shows them."""

from orchestrator.cli.declarations import Command
from orchestrator.cli.verbs import deleting, diagnosing, remnants, setup
from orchestrator.cli.verbs.deleting import delete

_OVERVIEW = """\
Use it where you would type `kubectl delete`:
  unwind plan namespace/shop      see what would go, and in which order
  unwind delete namespace/shop    see the same, confirm, and delete
  unwind why namespace/shop       find out why something is stuck
  unwind history                  see past runs, and how to undo one
`unwind delete --help` has more examples, and `unwind --version` shows the version.

Exit codes: 0 done; 1 failed; 2 bad input; 3 refused, nothing changed; 4 done, but a target was kept."""

_EXAMPLES = """\
Examples:
  unwind {verb} namespace/shop
  unwind {verb} -n shop deploy,svc -l app=web
  unwind {verb} -f manifests/ -R
  # Keep the volumes, and so their Namespace; delete the rest
  unwind {verb} namespace/shop --retain pvc
  # Old previews, except those that are protected
  unwind {verb} ns -l env=preview --older-than 3d --keep-going
  # Review now, and apply that later
  unwind plan -k overlays/old
  unwind delete -k overlays/old --digest 9f2c41d07ab3e655

Data, such as a volume or a database, goes only with consent: --yes is not enough. To protect an object or a
Namespace, annotate it with unwind.dev/policy=Protect.

Exit codes: 0 done; 1 failed, timed out or not found; 2 bad input; 3 refused, nothing changed; 4 done, but a target was
kept or left out. `plan` exits as `delete` would."""

UNWIND = Command(
    "unwind",
    summary="Delete Kubernetes objects, and the cloud resources behind them, in dependency order across clusters.",
    epilog=_OVERVIEW,
    subcommands=[
        Command("plan", deleting.plan, epilog=_EXAMPLES.format(verb="plan")),
        Command("delete", delete, epilog=_EXAMPLES.format(verb="delete")),
        Command("restore", deleting.restore),
        Command("history", deleting.history),
        Command("purge", deleting.purge),
        Command("expiries", deleting.expiries),
        Command("why", diagnosing.why),
        Command("doctor", diagnosing.doctor),
        Command("abandon", diagnosing.abandon),
        Command("graph", diagnosing.graph),
        Command("serve", setup.serve),
        Command("register", setup.register),
        Command("unguard", setup.unguard),
        Command("demo", setup.demo),
        Command("completion", setup.completion),
        Command("version", setup.version),
        Command(
            "remnants",
            summary="List, export or forget what was left behind.",
            subcommands=[
                Command("list", remnants.list_remnants),
                Command("export", remnants.export),
                Command("forget", remnants.forget),
            ],
        ),
    ],
)
