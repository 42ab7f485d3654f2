"""Measures the server's memory and latency. Each yields (what, measured, unit)."""

import itertools
import json
import math
import tempfile
import time
from pathlib import Path

import torch
from contender import model_digest
from entrants import CONNECTIONS, VIEWS
from measure import PeakMemory, contending, loadstone_server, native, run_once, running
from safetensors.torch import load_file
from workloads import Workload

CROWD, STALLED, CROWD_SECONDS = 32, 8, 10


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
        yield f"Memory, streaming 1 GiB ({view})", peak.mebibytes, "MiB"


def export_memory(folder):
    workload = prepared(folder, "4GiB-matrix")
    with loadstone_server(folder) as server, tempfile.TemporaryDirectory(dir=folder) as scratch:
        view, output = Path(scratch, "view.json"), Path(scratch, "out.safetensors")
        view.write_text(json.dumps(VIEWS["transposed-cast"]))
        with PeakMemory(server.process) as peak:
            server.cli("export", workload.path("safetensors").name, "--view", view, "-o", output)
        arrays = ((name, t.view(torch.uint8).numpy()) for name, t in load_file(output).items())
        assert model_digest(arrays) == workload.digests["transposed-cast"], "the export is wrong"
    yield "Memory, exporting a 4 GiB tensor transposed and cast", peak.mebibytes, "MiB"


def crowd(folder):
    workload = prepared(folder, "1GiB")
    workload.settle_in_page_cache("safetensors")
    model = workload.path("safetensors").name
    for view, transport in itertools.product(("plain", "transposed"), ("http", "grpc")):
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
        load = f"{CROWD} clients ({view}, {transport}, {rate:.1f} GB/s in all)"
        yield f"Memory, {load}", peak.mebibytes, "MiB"
        yield f"GetManifest p99 of {len(latencies)}, {load}", 1000 * slow, "ms"


CHECKS = {"memory": stream_memory, "export": export_memory, "crowd": crowd}
