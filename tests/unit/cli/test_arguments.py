"""kubectl's ways of writing a command line, and the help."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from orchestrator.cli.app import app
from orchestrator.cli.arguments import normalise
from orchestrator.cli.exits import Stop

ROOT = get_command(app)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-n plan --context=a delete cm/x", "delete -n plan --context a cm/x"),
        ("--context a remnants list", "remnants list --context a"),
        ("delete -o=name -n=a -lk=v -l k=v", "delete -o name -n a -lk=v -l k=v"),
        ("delete --dry-run cm/x", "delete --dry-run client cm/x"),
        ("delete --wait=false --all=True --yes --yes=false", "delete --no-wait --all"),
        ("delete --cascade=foreground --grace-period -1 --force=false cm/x", "delete cm/x"),
        ("delete -Rf --force -- --now", "delete -Rf --force -- --now"),
        ("register edge --server https://edge", "register edge --server https://edge"),
    ],
)
def test_a_command_line_means_what_it_would_to_kubectl(typed, meant):
    assert normalise(ROOT, typed.split()) == meant.split()


@pytest.mark.parametrize("flag", ["--cascade=orphan", "--cascade=false", "--grace-period 0", "--yes=maybe", "-v6"])
def test_a_value_that_asks_for_something_else_is_refused(flag):
    with pytest.raises(Stop, match=flag[:2]):
        normalise(ROOT, ["delete", "cm/x", *flag.split()])


@pytest.mark.parametrize("command", ["", *ROOT.commands])
def test_no_help_is_cut_short(command):
    text = CliRunner().invoke(app, [*command.split(), "--help"]).output
    assert "Usage:" in text
    assert "[[" not in text
    assert not [line for line in text.splitlines()[1:] if line.endswith("...") and line[-4].islower()]


@pytest.mark.parametrize("command", ["why", "abandon"])
def test_help_offers_no_selector_to_a_command_that_takes_none(command):
    assert not {"-l", "--all"} & set(CliRunner().invoke(app, [command, "--help"]).output.replace(".", " ").split())
