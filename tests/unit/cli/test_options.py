from typing import Annotated

import pytest

from orchestrator.cli.declarations import Command, Flag
from orchestrator.cli.exits import Stop
from orchestrator.cli.options import AllClusters, ClusterFlags, TargetFlags
from orchestrator.cli.parser import parse


def test_a_command_gets_its_groups_filled_in_and_takes_only_the_fields_that_it_names():
    def function(targets: TargetFlags, access: AllClusters, own: Annotated[str, Flag("--own N", "", "")] = "0"):
        return targets, access, own

    def run(*words):
        command = Command("command", function)
        return command.call(parse(command, "command", list(words)))

    assert run() == (TargetFlags(), ClusterFlags(), "0")
    assert run("cm", "a", "-R", "--as", "", "--cluster", "x", "--cluster", "y", "--own", "1") == (
        TargetFlags(["cm", "a"], recursive=True),
        ClusterFlags(user="", clusters=["x", "y"]),
        "1",
    )
    with pytest.raises(Stop, match="--packs"):
        run("--packs", "folder")
