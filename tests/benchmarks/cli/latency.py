"""Commands from far away, as from a laptop: a loopback proxy adds 50 ms to each round trip."""

import asyncio
import contextlib
import dataclasses

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.benchmarks.bench import UNWIND, Bench, header, row
from tests.benchmarks.workloads import flat, layers
from tests.support.cluster import create_namespace

_ROUND_TRIP = 0.05
_WORKLOADS = {"one object": flat(1), "1,000 in ten layers": layers(100)}


def run(_options):
    header("Command", "Objects", "Seconds, near", "Seconds, 50 ms away")
    with Bench() as bench:
        asyncio.run(_measure(bench))


async def _measure(bench):
    context = bench.hub.context()
    port = int(context.server.rpartition(":")[2])
    async with await asyncio.start_server(lambda *client: _relay(*client, port), "127.0.0.1") as proxy:
        far = dataclasses.replace(context, server=f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        kubeconfigs = (bench.kubeconfig, write_kubeconfig(bench.folder / "far", {"hub": far}))
        for name, workload in _WORKLOADS.items():
            ns = create_namespace(bench.hub)
            bench.hub.api.create_all(workload.manifests(ns))
            near, away = [await asyncio.to_thread(_commands, bench, ns, each) for each in kubeconfigs]
            for command in near:
                row(command, name, f"{near[command]:.2f}", f"{away[command]:.2f}")
            bench.hub.api.request("DELETE", f"/api/v1/namespaces/{ns}/configmaps?labelSelector=bench")


def _commands(bench, ns, kubeconfig):
    targets, folder = ("-n", ns, "configmaps", "-l", "bench"), bench.folder / f"{ns}-{kubeconfig.name}"
    commands = {
        "doctor": (),
        "plan": targets,
        "delete": (*targets, "--yes", "--backup", folder),
        "restore": (folder, "--yes"),
    }
    return {verb: bench.time(*UNWIND, verb, *words, "--kubeconfig", kubeconfig) for verb, words in commands.items()}


async def _relay(reader, writer, port):
    await asyncio.sleep(_ROUND_TRIP)  # TCP's own handshake
    answers, requests = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(_delay(reader, requests), _delay(answers, writer))


async def _delay(reader, writer):
    later = asyncio.get_running_loop().call_later

    def write(data):
        if not writer.is_closing():
            writer.write(data)

    with contextlib.suppress(ConnectionError):
        while data := await reader.read(2**20):
            later(_ROUND_TRIP / 2, write, data)
    later(_ROUND_TRIP / 2, writer.close)
