"""Measures dequantising and merging beside the libraries that own the formats.

Every run's bytes, ours and the peers', are checked against one digest. It needs llama.cpp's
llama-quantize on PATH, beside whose folder lib/libggml-base.so lies, as conda-forge installs them.
"""

import argparse
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import computed_workloads as workloads
import numpy as np
from gguf_files import BLOCK_TYPES
from measure import MIB, Entrant, PeakMemory, contending, loadstone_server, native, python, race
from ml_dtypes import bfloat16

PARTS = ("decode", "stream", "merge")
TYPE_NAMES = {np.float32: "F32", np.float16: "F16", bfloat16: "BF16"}
peer = partial(python, "computed_contenders")


def dequantize(dtype):
    return {"dequantize": {"dtype": f"DATA_TYPE_{TYPE_NAMES[dtype]}"}}


class Benchmark:
    def __init__(self, options, root):
        self.options, self.root = options, root
        self.rows = []
        self.server_mebibytes = 0.0

    def layers(self, dtype):
        """How many make the output's size."""
        return self.options.mebibytes * MIB // (workloads.SIDE**2 * np.dtype(dtype).itemsize)

    def race(self, *entrants):
        """Each is a name and the arguments of contending()."""
        started = [Entrant(name, "", partial(contending, *words)) for name, *words in entrants]
        return [timing.seconds for timing in race(started, self.options.runs).values()]

    def note(self, work, ours, name, theirs, least_speedup):
        speedup = theirs / ours
        met = "met" if speedup >= least_speedup else "missed"
        self.rows.append(
            f"| {work} | {ours:.3f} | {name} | {theirs:.3f} | {speedup:.2f}"
            f" | {least_speedup:.2g}, {met} |"
        )

    def decode(self, work, model, dtype, peers, transposed=False):
        """`peers` are each a name, a command with any further arguments, and a target."""
        layers, folder = self.layers(dtype), self.root / model.folder
        digest = model.digest(layers, dtype, transposed)
        first = "|".join(map(str, range(layers)))
        steps = [dequantize(dtype), {"select": {"include": [rf"\.({first})\."]}}]
        ours = native("fill", folder, {"steps": steps + [{"permute": {}}] * transposed})
        commands = {"Loadstone": ours}
        commands |= {name: peer(words[0], folder, layers, *words[1:]) for name, words, _ in peers}
        own, *others = self.race(
            *((f"{work}, {name}", command, digest) for name, command in commands.items())
        )
        for (name, _, target), seconds in zip(peers, others, strict=True):
            self.note(f"{work} to {TYPE_NAMES[dtype]}, one thread", own, name, seconds, target)

    def streamed(self, server, name, model, steps, digest):
        command = native("stream", server.address, model, {"steps": steps}, 0)
        return name, command, digest, server

    def race_served(self, entrants_of):
        with loadstone_server(self.root) as server, PeakMemory(server.process) as peak:
            seconds = self.race(*entrants_of(server))
        self.server_mebibytes = max(self.server_mebibytes, peak.mebibytes)
        return seconds

    def stream(self, work, model, plain):
        def entrants_of(server):
            for each, steps in (model, [dequantize(bfloat16)]), (plain, []):
                digest = each.digest(each.layers, bfloat16)
                yield self.streamed(server, f"{each.folder} as BF16", each.folder, steps, digest)

        ours, theirs = self.race_served(entrants_of)
        self.note(f"{work} streamed as BF16", ours, "A plain BF16 stream", theirs, 1 / 1.5)

    def merge(self):
        digest = workloads.make_lora(self.root, self.options.mebibytes // 128)
        command = peer("peft_merge", self.root / "base", self.root / "adapter")
        steps = [{"merge_lora": {"adapter": "adapter"}}]
        ours, theirs = self.race_served(
            lambda server: [
                self.streamed(server, "LoRA, Loadstone", "base", steps, digest),
                ("LoRA, PEFT", command, digest),
            ]
        )
        self.note("A rank-16 LoRA merged and streamed", ours, "PEFT's load and merge", theirs, 2)

    def decode_kind(self, kind, model):
        if kind == "FP8":
            peers = [("transformers", ["transformers_fp8"], 5)]
            self.decode("FP8 blocks", model, np.float32, peers)
        elif kind == "GPTQ":
            for work, layout in (kind, "out-in"), ("GPTQ, left as [in, out],", "in-out"):
                modes = ("eager", "compiled")
                peers = [(f"GPTQModel, {mode}", ["gptqmodel", layout, mode], 5) for mode in modes]
                self.decode(work, model, np.float16, peers, transposed=layout == "in-out")
        else:
            peers = [("gguf", ["gguf_package"], 5), ("ggml", ["ggml", self.options.ggml], 1)]
            self.decode(kind, model, np.float32, peers)

    def run(self):
        parts, layers = self.options.parts, self.layers(bfloat16)
        plain = workloads.make_plain(self.root, layers) if "stream" in parts else None
        makers = {"FP8": workloads.make_fp8, "GPTQ": workloads.make_gptq}
        for kind in self.options.kinds if set(parts) != {"merge"} else ():
            model = makers.get(kind, partial(workloads.make_gguf, kind=kind))(self.root, layers)
            if "decode" in parts:
                self.decode_kind(kind, model)
            if plain:
                self.stream(kind, model, plain)
            shutil.rmtree(self.root / model.folder)
        if "merge" in parts:
            self.merge()

    def report(self):
        cores = len(os.sched_getaffinity(0))
        print(
            f"{self.options.mebibytes} MiB of output, {cores} cores, median of {self.options.runs}"
        )
        print("\n| Work | Seconds | Beside | Its seconds | Times as fast | Target |")
        print("| --- " * 6 + "|", *self.rows, sep="\n")
        if self.server_mebibytes:
            print(
                f"\nThe server's peak memory: {self.server_mebibytes:.0f} MiB (target: under 256)"
            )


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench computed", description=__doc__)
    parser.add_argument("--mebibytes", type=int, default=1024, help="of output; a multiple of 128")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    kinds = ["Q4_K", "Q8_0", "FP8", "GPTQ"]
    parser.add_argument("--kinds", nargs="+", choices=[*BLOCK_TYPES, *kinds[2:]], default=kinds)
    parser.add_argument("--folder", help="where the models are written; a temporary one by default")
    options = parser.parse_args()
    if options.mebibytes <= 0 or options.mebibytes % 128:
        parser.error("--mebibytes must be a multiple of 128")
    if "decode" in options.parts and set(options.kinds) & set(BLOCK_TYPES):
        tool = shutil.which("llama-quantize") or parser.error("llama-quantize is not on PATH")
        options.ggml = Path(tool).resolve().parents[1] / "lib/libggml-base.so"
    with tempfile.TemporaryDirectory(dir=options.folder) as root:
        benchmark = Benchmark(options, Path(root))
        benchmark.run()
        benchmark.report()


if __name__ == "__main__":
    main()
