"""Runs the daemon with a wall clock that a test can move: `python skewed_clock.py FILE ARGUMENT...`.

FILE holds the seconds to add to this machine's clock, and then those to add to what the API server says.
"""

import sys
import time
from pathlib import Path

from orchestrator.cli.main import main
from orchestrator.kube.client import Client

if __name__ == "__main__":
    file, local_time, server_time = Path(sys.argv.pop(1)), time.time, Client.server_time

    def skew(index):
        return float(file.read_text().split()[index])

    async def skewed_server_time(client):
        return await server_time(client) + skew(1)

    time.time = lambda: local_time() + skew(0)
    Client.server_time = skewed_server_time
    main()
