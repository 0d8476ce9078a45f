import typer
from typer.testing import CliRunner

from orchestrator.cli.options import AllClusters, ClusterFlags, TargetFlags, with_flag_groups


def test_a_command_gets_its_groups_filled_in_and_takes_only_the_fields_that_it_names():
    app, calls = typer.Typer(), []

    @app.command()
    @with_flag_groups
    def command(targets: TargetFlags, access: AllClusters, own: int = 0):
        calls.append((targets, access, own))

    def run(*words):
        return CliRunner().invoke(app, words).exit_code

    assert run() == run("cm", "a", "-R", "--as", "", "--cluster", "x", "--cluster", "y", "--own", "1") == 0
    assert run("--packs", "folder") == 2
    assert calls == [
        (TargetFlags(), ClusterFlags(), 0),
        (TargetFlags(["cm", "a"], recursive=True), ClusterFlags(user="", clusters=["x", "y"]), 1),
    ]
