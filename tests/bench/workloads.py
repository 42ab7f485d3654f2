"""The checkpoints that are measured, made once, with digests of what torch says they hold."""

import hashlib
import json
import math
import os
import struct
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from contender import crc32, listing_digest, map_file


def transformer(layers, width=2048, hidden=5632, vocabulary=32_000):
    shapes = {"model.embed_tokens.weight": (vocabulary, width)}
    for layer in (f"model.layers.{i}" for i in range(layers)):
        shapes[f"{layer}.input_layernorm.weight"] = (width,)
        shapes[f"{layer}.mlp.down_proj.weight"] = (width, hidden)
        shapes[f"{layer}.mlp.gate_proj.weight"] = (hidden, width)
        shapes[f"{layer}.mlp.up_proj.weight"] = (hidden, width)
        shapes[f"{layer}.post_attention_layernorm.weight"] = (width,)
        shapes |= {f"{layer}.self_attn.{part}_proj.weight": (width, width) for part in "koqv"}
    return shapes | {"model.norm.weight": (width,)}


# Every tensor is F32.
SHAPES = {
    "1GiB": transformer(4),
    "10GiB": transformer(51),
    "tiny": {f"blocks.{i}.proj.weight": (8, 32) for i in range(10_000)},
    "4GiB-matrix": {"proj.weight": (32_768, 32_768)},
}
MATRICES = "(proj|embed_tokens)"


@dataclass(frozen=True)
class Workload:
    folder: Path
    name: str

    @property
    def stem(self):
        return self.folder / self.name

    def path(self, extension):
        return self.folder / f"{self.name}.{extension}"

    @property
    def size(self):
        return sum(4 * math.prod(shape) for shape in SHAPES[self.name].values())

    @cached_property
    def digests(self):
        return json.loads(self.path("json").read_text())

    def prepare(self):
        if not self.path("json").exists():
            self.prepare_safetensors()
            self.path("json").write_text(json.dumps(self._save_and_digest()))

    def prepare_safetensors(self):
        """Only that file and its layout, which take far less time than the digests."""
        if not self.path("layout").exists():
            print(f"making the workload {self.name} in {self.folder}", file=sys.stderr)
            self._write_safetensors()

    def settle_in_page_cache(self, *extensions):
        """Drops the other files: the kernel would take several runs to prefer these to them."""
        wanted = set(map(self.path, extensions))
        for path in set(filter(Path.is_file, self.folder.iterdir())) - wanted:
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for path in wanted:
            crc32(map_file(path))

    def _write_safetensors(self):
        """A piece at a time, since the library would want the whole model in memory."""
        header, end = {}, 0
        for name, shape in SHAPES[self.name].items():
            offsets = [end, end := end + 4 * math.prod(shape)]
            header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        random = np.random.default_rng(0)
        noise = random.standard_normal(1 << 23, np.float32).view(np.uint8)
        with self.path("safetensors").open("wb") as file:
            file.write(struct.pack("<Q", len(text)) + text)
            for done in range(0, end, 1 << 24):
                file.write(noise[4 * random.integers(1 << 22) :][: min(1 << 24, end - done)])
        with self.path("layout").open("w") as layout:
            for name, entry in header.items():
                rows_and_columns = (1, *entry["shape"])[-2:]
                print(
                    name, 8 + len(text) + entry["data_offsets"][0], *rows_and_columns, file=layout
                )

    def _save_and_digest(self):
        import torch
        from safetensors.torch import load_file

        tensors = load_file(self.path("safetensors"))
        if len(tensors) > 1:
            # Each tensor in a storage of its own, as a trained model has them.
            own = {name: torch.from_numpy(tensor.numpy()) for name, tensor in tensors.items()}
            torch.save(own, self.path("pt"))

        def digest(transposed=False, dtype=torch.float32):
            total = 0
            for name, tensor in tensors.items():
                crc = crc32(name.encode())
                for band in (tensor.t() if transposed else tensor).split(2048):
                    crc = crc32(band.contiguous().to(dtype).view(torch.uint8).numpy(), start=crc)
                total += crc
            return total

        if len(tensors) == 1:
            return {"transposed-cast": digest(transposed=True, dtype=torch.bfloat16)}
        content = map_file(self.path("safetensors"))
        return {
            "plain": digest(),
            "cast": digest(dtype=torch.bfloat16),
            "transposed": digest(transposed=True),
            "listing": listing_digest(SHAPES[self.name].items()),
            "file": crc32(content),
            "sha256": int(hashlib.sha256(content).hexdigest()[:16], 16),
        }
