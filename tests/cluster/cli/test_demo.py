import re
import signal
import sys
from pathlib import Path

from tests.support.commands import Runner


def test_the_demo_plays_keeps_its_clusters_and_cleans_up(kubectl, tmp_path):
    unreadable = tmp_path / "not-a-kubeconfig"
    unreadable.write_text("[")
    with Runner([sys.executable, "-m", "orchestrator"], lambda: unreadable) as unwind:
        running = unwind.start("demo", "--keep")
        running.wait_for_output("Token:", timeout=200)
        assert "Stuck for good" in running.output
        assert running.output.count("Nothing stuck, nothing leaked") == 2
        config = Path(re.search(r"export KUBECONFIG=(\S+)", running.output)[1])
        servers = kubectl("get", "servers", "-A", "-o", "jsonpath={..metadata.namespace}", kubeconfig=config)
        assert servers.stdout.split() == ["old", "play", "shop"]
        assert "The stack is back in both clusters" in running.output
        assert "its volume still holds: the only copy" in running.output
        assert not (
            Path.home() / ".local/state/unwind/runs" / re.search(r"unwind restore (\S+)", running.output)[1]
        ).exists()

        assert running.stop(signal.SIGINT) == 0
        assert not config.exists()
