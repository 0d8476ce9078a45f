"""Makes the standard streams safe to use when they are closed, or cannot encode every character."""

import codecs
import io
import os
import sys

_LOOKALIKES = str.maketrans("└├│─", "`||-")


def prepare_streams() -> None:
    codecs.register_error("lookalike", _lookalike)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # This takes the closed descriptor's number, which a socket would otherwise get.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="lookalike")


def _lookalike(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_LOOKALIKES)
    return text.encode("ascii", "backslashreplace").decode(), error.end
