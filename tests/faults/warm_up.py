"""Does once, in the fork server, what each Unwind process would otherwise do on its first use of a library."""

import ssl

from typer.main import get_command

from orchestrator.cli.app import app

# typer imports pydantic when it first parses a command line.
get_command(app).commands["delete"].make_context("delete", ["configmap/none", "--yes"])
ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
