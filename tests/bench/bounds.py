"""Measures the server's memory and latency. Each yields lines of a table with HEADING."""

import itertools
import json
import math
import tempfile
import time
from pathlib import Path

from contender import model_digest
from entrants import CONNECTIONS, VIEWS
from measure import PeakMemory, contending, loadstone_server, native, run_once, running
from workloads import Workload

CROWD, STALLED, CROWD_SECONDS = 32, 8, 10
HEADING = ("Load", "GB/s in all", "Memory, MiB", "GetManifest p99, ms")


def prepared(folder, name):
    workload = Workload(folder, name)
    workload.prepare()
    return workload


def stream_memory(folder):
    workload = prepared(folder, "1GiB")
    for view in ("plain", "transposed"):
        with loadstone_server(folder) as server, PeakMemory(server.process) as peak:
            command = native("stream", server.address, "1GiB.pt", VIEWS[view], CONNECTIONS)
            with contending(command, workload.digests[view]) as run:
                run()
                run()
        yield f"One client, {view}", "", f"{peak.mebibytes:.0f}", ""


def export_memory(folder):
    import torch
    from safetensors.torch import load_file

    workload = prepared(folder, "4GiB-matrix")
    with loadstone_server(folder) as server, tempfile.TemporaryDirectory(dir=folder) as scratch:
        view, output = Path(scratch, "view.json"), Path(scratch, "out.safetensors")
        view.write_text(json.dumps(VIEWS["transposed-cast"]))
        with PeakMemory(server.process) as peak:
            server.cli("export", workload.path("safetensors").name, "--view", view, "-o", output)
        arrays = ((name, t.view(torch.uint8).numpy()) for name, t in load_file(output).items())
        assert model_digest(arrays) == workload.digests["transposed-cast"], "the export is wrong"
    yield "Export of a 4 GiB tensor, transposed and cast", "", f"{peak.mebibytes:.0f}", ""


def crowd(folder):
    workload = prepared(folder, "1GiB")
    workload.settle_in_page_cache("safetensors")
    model = workload.path("safetensors").name
    for view, transport in itertools.product(("plain", "transposed"), ("HTTP", "gRPC")):
        with (
            loadstone_server(folder) as server,
            PeakMemory(server.process) as peak,
            running(native("manifest", server.address, model)) as asker,
        ):
            run_once(asker, workload.digests["listing"])  # Caches it.
            command = native("crowd", server.address, model, VIEWS[view], CROWD, STALLED, transport)
            with running(command) as clients:
                latencies, start = [], time.monotonic()
                while time.monotonic() < start + CROWD_SECONDS:
                    latencies.append(run_once(asker, workload.digests["listing"])[0])
                    time.sleep(0.01)
                clients.stdin.close()
                rate = int(clients.stdout.read()) / CROWD_SECONDS / 1e9
        slow = sorted(latencies)[math.ceil(0.99 * len(latencies)) - 1]
        load = f"{CROWD} clients over {transport}, {view}"
        yield load, f"{rate:.1f}", f"{peak.mebibytes:.0f}", f"{1000 * slow:.0f}"


CHECKS = {"memory": stream_memory, "export": export_memory, "crowd": crowd}
