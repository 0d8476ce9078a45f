"""Lays out `--help`: flags under the heading of their group, and no command's summary cut short."""

import re
from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup


class SectionedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                other = "Arguments" if isinstance(parameter, TyperArgument) else "Options"
                # Typer adds an argument's Python type, and knows of no optional value.
                term = re.sub(r"(?<=--dry-run) (.*)", r"[=\1]", re.sub(r" <.*>$", "", row[0]))
                sections[getattr(parameter, "rich_help_panel", None) or other].append((term, row[1]))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=26)


class SummarisedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = [
            (name, (each.help or "").partition("\n\n")[0]) for name, each in self.commands.items() if not each.hidden
        ]
        with formatter.section("Commands"):
            formatter.write_dl(rows)


# A paragraph that begins with \b is not wrapped.
OVERVIEW = """\b
Use it where you would type `kubectl delete`:
  unwind plan namespace/shop      see what would go, and in which order
  unwind delete namespace/shop    see the same, confirm, and delete
  unwind why namespace/shop       find out why something is stuck
  unwind history                  see past runs, and how to undo one
`unwind delete --help` has more examples.

Exit codes: 0 done; 1 failed; 2 bad input; 3 refused, nothing changed; 4 done, but a target was kept."""

EXAMPLES = """\b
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
