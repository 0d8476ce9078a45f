import re
import shlex

import pytest
import yaml


@pytest.fixture
def start_deleting(kubectl):
    def delete(*objects, **options):
        kubectl("delete", "--wait=false", "-f", "-", stdin=yaml.safe_dump_all(objects), **options)

    return delete


@pytest.fixture
def doctor(unwind):
    """Returns the findings, having checked that the exit code agrees with them."""

    def ask(*flags, **options):
        result = unwind("doctor", "--older-than", "0", "-o", "json", *flags, expect=None, **options)
        assert result.code == bool(result.json()["findings"]), result.output
        return result.json()["findings"]

    return ask


@pytest.fixture
def follow(unwind, kubectl):
    """Runs the command that ends a remedy, exactly as printed, and answers its question with --yes."""

    def run(remedy, **options):
        program, *words = shlex.split(re.fullmatch(r".*: ((?:kubectl|unwind) .*)", remedy)[1])
        return unwind(*words, "--yes", **options) if program == "unwind" else kubectl(*words, **options)

    return run
