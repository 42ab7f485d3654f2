"""Computed tensors give NumPy's bytes in any range, after random steps, by gRPC and by HTTP.

Each case starts from a weight that is dequantised, merged or folded.
LOADSTONE_TEST_SEED chooses other cases.
"""

import json
import random
import struct

import numpy as np
import pytest
from computed import (
    BF16,
    dequantize_fp8,
    padded,
    quantize_blocks,
    quantize_rows,
    save_arrays,
    scaled,
)
from harness import NUMPY_TYPES, message
from http_port import HTTP, fetch
from sampling import SEED
from view_chains import MAX_ELEMENTS, Chain

FLOATS = ["F16", "BF16", "F32"]
NAME = "fc.weight"


class Case:
    """Each method writes a model of one kind into `folder`, and gives its weight."""

    def __init__(self, rng, folder):
        self.rng, self.folder = rng, folder
        self.random = np.random.default_rng(rng.getrandbits(32))
        # Some are larger than a tile.
        most = 14 if rng.random() < 0.25 else 3
        self.rows, self.columns = 32 * rng.randint(1, most), 32 * rng.randint(1, most)
        self.step = None

    def save(self, arrays, quantization=None):
        save_arrays({f"fc.{k}": v for k, v in arrays.items()}, self.folder / "model.safetensors")
        config = {"quantization_config": quantization} if quantization else {}
        (self.folder / "config.json").write_text(json.dumps(config))

    def scales(self, *shape):
        return self.random.uniform(0.001, 0.1, shape).astype("f2")

    def fp8_blocks(self):
        shape = self.rows - self.rng.randrange(30), self.columns - self.rng.randrange(30)
        codes, scales = quantize_blocks(self.random.standard_normal(shape), 32)
        config = {"quant_method": "fp8", "weight_block_size": [32, 32]}
        self.save({"weight": codes, "weight_scale_inv": scales}, config)
        return dequantize_fp8(codes, scales, (32, 32))

    def int8_channels(self):
        codes = self.random.integers(-128, 128, (self.rows, self.columns - 5), "i1")
        scales = self.scales(self.rows, 1)
        weights = {"num_bits": 8, "type": "int", "strategy": "channel", "symmetric": True}
        config = {"quant_method": "compressed-tensors", "format": "int-quantized"}
        config["config_groups"] = {"group_0": {"targets": ["Linear"], "weights": weights}}
        self.save({"weight": codes, "weight_scale": scales}, config)
        return codes * scales.astype("f4")

    def _groups(self):
        """Codes as [in, out], and each group's zero points and scales."""
        groups = self.columns // 32, self.rows
        codes = self.random.integers(0, 16, (self.columns, self.rows))
        return codes, self.random.integers(1, 16, groups), self.scales(*groups)

    def gptq(self):
        codes, zeros, scales = self._groups()
        group = self.random.permutation(self.columns).astype("i4") // 32
        stored = {"qweight": packed(codes.T).T, "qzeros": packed(zeros - 1)}
        config = {"quant_method": "gptq", "bits": 4, "group_size": 32, "desc_act": True}
        self.save(stored | {"scales": scales, "g_idx": group}, config)
        return ((codes - zeros[group]).astype("f4") * scales[group]).T

    def awq(self):
        codes, zeros, scales = self._groups()
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        stored = {"qweight": packed(codes, order), "qzeros": packed(zeros, order), "scales": scales}
        self.save(stored, {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"})
        return ((codes - zeros.repeat(32, 0)).astype("f4") * scales.repeat(32, 0)).T

    def gguf_q4_0(self):
        codes = self.random.integers(0, 16, (self.rows, self.columns // 32, 32), "u1")
        scales = self.scales(*codes.shape[:2], 1)
        blocks = np.concatenate([scales.view("u1"), codes[..., :16] | codes[..., 16:] << 4], 2)
        header = b"GGUF" + struct.pack("<IQQQ", 3, 1, 0, len(NAME)) + NAME.encode()
        header += struct.pack("<IQQIQ", 2, self.columns, self.rows, 2, 0)
        parts = header, blocks.tobytes()
        self.folder.mkdir()
        (self.folder / "m.gguf").write_bytes(b"".join(p + bytes(-len(p) % 32) for p in parts))
        return ((codes.astype("f4") - 8) * scales).reshape(self.rows, self.columns)

    def lora(self):
        # With factors of so few bits, every order of the sums gives the same delta.
        rank = self.rng.choice([1, 4, 16])
        down = self.random.integers(-8, 8, (rank, self.columns - 3)).astype("f4") / 16
        up = self.random.integers(-8, 8, (self.rows - 1, rank)).astype("f4") / 16
        weight = self.random.standard_normal((len(up), down.shape[1])).astype(BF16)
        self.save({"weight": weight})
        adapter = self.folder.with_name(f"{self.folder.name}-adapter")
        factors = {"lora_A": down, "lora_B": up}
        factors = {f"base_model.model.fc.{k}.weight": v for k, v in factors.items()}
        save_arrays(factors, adapter / "adapter_model.safetensors")
        config = {"peft_type": "LORA", "r": rank, "lora_alpha": 2 * rank, "target_modules": ["fc"]}
        (adapter / "adapter_config.json").write_text(json.dumps(config))
        self.step = {"merge_lora": {"adapter": adapter.name}}
        return (weight.astype("f4") + up @ down * 2).astype(BF16)

    def weight_norm(self):
        # Likewise for the sums of the squares.
        direction = self.random.integers(1, 9, (self.rows - 7, self.columns // 4, 3)).astype("f4")
        axes = self.rng.choice([(1, 2), (0, 2), (0, 1)])
        norms = np.sqrt(np.square(direction).sum(axes, keepdims=True))
        magnitudes = self.random.standard_normal(norms.shape, "f4")
        self.save({"weight_g": magnitudes, "weight_v": direction})
        self.step = {"fold_weight_norm": {"pattern": "fc"}}
        return direction * (magnitudes / norms)


def packed(nibbles, order=range(8)):
    """Eight neighbours of each row in a word, from its low end in `order`."""
    fields = nibbles.astype("u4").reshape(len(nibbles), -1, 8)[..., list(order)]
    return (fields << np.arange(0, 32, 4, dtype="u4")).sum(2, dtype="u4").view("i4")


class ComputingChain(Chain):
    def extend(self):
        name = self.rng.choice(sorted(self.arrays))
        array = self.arrays[name]
        choices = [self.scale]
        if array.ndim and array.size < MAX_ELEMENTS:
            choices += [self.pad]
        if array.ndim == 2 and array.size:
            choices += [self.round_trip] * 2
        if self.rng.random() < 0.5:
            super().extend()
        else:
            self.rng.choice(choices)(name, array)

    def cast(self, name, array):
        dtype = self.rng.choice(FLOATS)
        result = array.astype("f4").astype(NUMPY_TYPES[dtype])
        self.add("cast", name, result, dtype=f"DATA_TYPE_{dtype}")

    def scale(self, name, array):
        factor, offset = self.rng.uniform(-1.5, 1.5), self.rng.choice([0, 1, -0.3])
        self.add("scale", name, scaled(array, factor, offset), factor=factor, offset=offset)

    def pad(self, name, array):
        axis, value = self.axis(array.ndim), self.rng.choice([0, 0, 0.5])
        multiple = self.rng.choice([2, 5, 16])
        size = array.shape[axis] + -array.shape[axis] % multiple
        result = padded(array, axis, size, value)
        self.add("pad", name, result, axis=axis, multiple=multiple, value=value)

    def quantize(self, name, array):
        """Returns the scales, and the block that each is for."""
        side = self.rng.choice([0, 0, 16, 32, 128])
        codes, scales = quantize_blocks(array, side) if side else quantize_rows(array)
        scheme = "SCHEME_FP8_BLOCK" if side else "SCHEME_FP8_CHANNEL"
        self.add("quantize", name, codes, scheme=scheme, block_size=side)
        return scales, (side, side) if side else (1, array.shape[1])

    def round_trip(self, name, array):
        scales, block = self.quantize(name, array)
        dtype = self.rng.choice(FLOATS)
        plain = dequantize_fp8(self.arrays[name], scales, block).astype(NUMPY_TYPES[dtype])
        self.add("dequantize", name, plain, dtype=f"DATA_TYPE_{dtype}")

    def finish(self):
        """Leaves some matrices quantised."""
        for name, array in list(self.arrays.items()):
            if array.ndim == 2 and array.size and self.rng.random() < 0.4:
                scales, block = self.quantize(name, array)
                self.arrays[name + ("_scale" if block[0] == 1 else "_scale_inv")] = scales


def random_range(rng, size):
    """Its offset and length. Short ones are as likely as long ones."""
    offset = rng.randint(0, size)
    return offset, rng.randint(0, min(size - offset, rng.choice([9, 700, size])))


def check_case(server, root, kind, seed):
    model = f"{kind}-{seed}"
    rng = random.Random(model)
    case = Case(rng, root / model)
    chain = ComputingChain(rng, {NAME: getattr(case, kind)()})
    if case.step:
        chain.steps.append(case.step)
    else:
        dtype = rng.choice(FLOATS)
        chain.steps.append({"dequantize": {"dtype": f"DATA_TYPE_{dtype}"}})
        chain.arrays[NAME] = chain.arrays[NAME].astype(NUMPY_TYPES[dtype])
    for _ in range(rng.randint(0, 7)):
        chain.extend()
    chain.finish()
    view = {"steps": chain.steps}
    wanted = {name: array.tobytes() for name, array in chain.arrays.items()}

    manifest = server.manifest(model, view)
    shapes = {info.name: tuple(info.shape) for info in manifest.tensors}
    assert shapes == {name: array.shape for name, array in chain.arrays.items()}, model
    for info in manifest.tensors:
        assert not info.alias_of or wanted[info.alias_of] == wanted[info.name], (model, info.name)
    data = b"".join(wanted[info.name] for info in manifest.tensors)

    # Ranges come first, while no scale has been computed and kept.
    for _ in range(2):
        bounds = {name: random_range(rng, len(whole)) for name, whole in wanted.items()}
        ranges = [{"name": name, "offset": a, "length": n} for name, (a, n) in bounds.items()]
        tensors = server.read(model, view, tensors=ranges)
        for name, (offset, length) in bounds.items():
            is_right = tensors[name].data == wanted[name][offset : offset + length]
            assert is_right, (model, name, offset, length, view)

        bounds = [random_range(rng, len(data)) for _ in range(4)]
        ranges = [{"offset": offset, "length": length} for offset, length in bounds]
        fields = {"view": view, "fingerprint": manifest.fingerprint, "ranges": ranges}
        request = message("TensorBytesRequest", model=model, **fields).SerializeToString()
        body = fetch(server, "/loadstone/v1/tensors", "POST", request).body
        is_right = body == b"".join(data[offset : offset + length] for offset, length in bounds)
        assert is_right, (model, bounds, view)

    for name, tensor in server.read(model, view).items():
        is_right = tensor.array.dtype == chain.arrays[name].dtype and tensor.data == wanted[name]
        assert is_right, (model, name, view)


@pytest.mark.parametrize(
    "kind", ["fp8_blocks", "int8_channels", "gptq", "awq", "gguf_q4_0", "lora", "weight_norm"]
)
def test_random_ranges_after_random_steps(start_server, root, kind):
    server = start_server(*HTTP, root=root)
    for number in range(25):
        check_case(server, root, kind, 1000 * SEED + number)
