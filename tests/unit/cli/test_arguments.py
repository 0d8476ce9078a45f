"""kubectl's ways of writing a command line, and the help."""

import shlex
import subprocess
import sys

import pytest

from orchestrator.cli.app import UNWIND
from orchestrator.cli.arguments import normalise, split_verb
from orchestrator.cli.exits import Stop
from orchestrator.cli.main import dispatch
from orchestrator.cli.parser import build_parser, parse

COMMANDS = {" ".join(words[1:]): command for words, command in UNWIND.walk()}


def read(line, **options):
    words = shlex.split(line)
    command, verbs, _ = split_verb(UNWIND, words)
    values = parse(command, "unwind", normalise(UNWIND, words), **options)
    return " ".join(verbs), {key: value for key, value in values.items() if value != []}


@pytest.mark.parametrize(
    ("typed", "verb", "values"),
    [
        ("-n plan --context=a delete cm/x", "delete", {"namespace": "plan", "context": "a", "words": ["cm/x"]}),
        ("--context a remnants list", "remnants list", {"context": "a"}),
        ("delete -o=name -n=a -lk=v", "delete", {"output": "name", "namespace": "a", "selector": "k=v"}),
        ("delete cm -l k=v a -n ''", "delete", {"words": ["cm", "a"], "selector": "k=v", "namespace": ""}),
        ("delete --dry-run cm/x", "delete", {"dry_run": "client", "words": ["cm/x"]}),
        ("delete --wait=false --all=True -y --yes=false", "delete", {"wait": False, "everything": True}),
        ("delete --no-wait -f - -f=b", "delete", {"wait": False, "files": ["-", "b"]}),
        ("delete --cascade=foreground --grace-period -1 --force=false cm/x", "delete", {"words": ["cm/x"]}),
        ("delete -Rf --force -- --now", "delete", {"recursive": True, "files": ["--force"], "words": ["--now"]}),
        ("register edge --server https://edge", "register", {"cluster": "edge", "server": "https://edge"}),
    ],
)
def test_a_command_line_means_what_it_would_to_kubectl(typed, verb, values):
    assert read(typed) == (verb, values)


@pytest.mark.parametrize("flag", ["--cascade=orphan", "--cascade=false", "--grace-period 0", "--yes=maybe", "-v6"])
def test_a_value_that_asks_for_something_else_is_refused(flag):
    with pytest.raises(Stop, match=flag[:2]):
        read(f"delete cm/x {flag}")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("delete cm/x --delete", "unrecognized arguments: --delete"),
        ("delete cm/x -n", "-n needs a value"),
        ("delete -n -- cm/x", "-n needs a value"),
        ("delete cm/x -o wide", "invalid choice: 'wide'"),
        ("restore", "required: SOURCE"),
        ("history a b", "unrecognized arguments: b. See"),
        ("purge -n shop", "unrecognized arguments: -n. See"),
        ("purge pv/x --yes", "unrecognized arguments: pv/x. See"),
        ("remove cm/x", "no command 'remove'.*delete"),
    ],
)
def test_bad_usage_names_its_cause(typed, message):
    with pytest.raises(Stop, match=message):
        read(typed)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_shows_a_working_example_of_each_flag(name):
    command = COMMANDS[name]
    text = " ".join(build_parser(command, name).format_help().split())
    assert "Usage:" in text
    for parameter in command.parameters:
        assert "".join(parameter.flag.example.split()) in text.replace(" ", "")
        assert parameter.key in read(f"{name} {parameter.flag.example}", partial=True)[1]


@pytest.mark.parametrize("name", ["why", "abandon"])
def test_help_offers_no_selector_to_a_command_that_takes_none(name):
    assert not {"-l", "--all"} & set(build_parser(COMMANDS[name], name).format_help().replace(".", " ").split())


def test_a_menu_prints_its_commands(capsys):
    assert dispatch(["--help"]) == 0
    assert "  delete  " in capsys.readouterr().out
    assert dispatch(["remnants"]) == 2
    assert "  forget  " in capsys.readouterr().err


def test_reading_a_command_line_imports_no_library():
    script = "import sys; before = set(sys.modules); import orchestrator.cli.main; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"orchestrator"}
