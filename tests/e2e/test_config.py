"""GetConfig gives back what Python put in."""

import argparse
import math
import pickle

import pytest
from handmade_files import Call, fixture_bytes, safetensors_of, tensor, torch_zip
from harness import refused
from saved_checkpoints import CHECKPOINTS

DECODERS = {
    "none_value": lambda _: None,
    "big_int_value": int,
    "map_value": lambda container: {"class": container.class_name} if container.class_name else {},
    "list_value": lambda _: [],
    "opaque_value": lambda text: f"<{text}>",
}


def config(server, content, **fields):
    """The entries as nested Python values. A map's class is under the key "class"."""
    pages = server.pages("GetConfig", model=server.upload(content), **fields)
    parents, keys = [[]], []
    for entry in (entry for page in pages for entry in page.entries):
        kind = entry.WhichOneof("value")
        value = DECODERS.get(kind, lambda plain: plain)(getattr(entry, kind))
        keys[entry.depth :] = [entry.key]
        assert entry.path == ".".join(keys[1:])
        parent = parents[entry.depth]
        if isinstance(parent, list):
            parent.append(value)
        else:
            parent[entry.key] = value
        parents[entry.depth + 1 :] = [value]
    return parents[0][0]


@pytest.mark.parametrize("name", ["training.pt", "training_protocol_5.pt"])
def test_a_training_checkpoint(server, name):
    values = config(server, fixture_bytes(name), page_size=7)
    [group] = values["optimizer"].pop("param_groups")
    assert (group["lr"], group["momentum"], group["params"]) == (0.1, 0.9, [0, 1])
    assert values == {
        "epoch": 12,
        "optimizer": {},
        "args": {
            "class": "argparse.Namespace",
            "lr": 3e-4,
            "name": "runé",
            "seed": 2**63 - 1,
            "resume": None,
        },
        "paths": ["/data/train", "cuda:1", "<torch.float16>"],
        "numpy": {
            "best": 0.75,
            "step": 2**64 - 1,
            "grid": [[1, 2, 3], [4, 5, 6]],
            "large": "<numpy.ndarray of U8 [300]>",
        },
    }


@pytest.mark.parametrize("protocol", range(6))
def test_plain_values_are_exact_in_every_protocol(server, protocol):
    edges = [
        sign * 2**bits + step
        for bits in (0, 8, 16, 31, 63, 64, 300)
        for sign in (1, -1)
        for step in (-1, 0)
    ]
    values = {
        "integers": edges,
        "floats": [0.1, -0.0, 5e-324, 1.7976931348623157e308, math.inf],
        "flags": [True, False, None],
        "text": ["", "a\\u0041\n\r\0'\"", "é€😀", "x" * 300],
        "bytes": [b"", bytes(range(256)), b"\xff" * 5000],
        "empty": [[], {}],
    }
    others = {
        "set": {3},
        "tuple": (1, (2,)),
        "array": bytearray(b"\x80"),
        5: argparse.Namespace(a=1),
    }
    as_read = {
        "set": [3],
        "tuple": [1, [2]],
        "array": b"\x80",
        "5": {"class": "argparse.Namespace", "a": 1},
    }
    found = config(server, pickle.dumps(values | others, protocol))
    # repr() tells True from 1 and -0.0 from 0.0, and checks the order.
    assert repr(found) == repr(values | as_read)


def test_python_2_opcodes(server):
    program = b"(dp1\nS'a\\x41b\\n'\n(ilib\nOld\n(dS'n'\nI5\nsbsS\"it's\"\n(clib\nNew\nL7L\nos."
    assert config(server, program) == {
        "aAb\n": {"class": "lib.Old", "n": 5},
        "it's": "<lib.New(7)>",
    }


def test_a_top_level_key_of_any_type(server):
    content = fixture_bytes("training.pt")
    assert config(server, content, top_level_key="epoch") == 12
    assert config(server, content, top_level_key="optimizer.param_groups.0.lr") == 0.1
    assert config(server, content, top_level_key="model.bias") == "<torch.Tensor>"
    with refused("KEY_NOT_FOUND", "'args.lr', 'args.mean', 'args.name'"):
        config(server, content, top_level_key="args.rate")


def test_a_module_gives_its_public_attributes(server):
    module = config(server, fixture_bytes("module.pt"), top_level_key="ema.0.head")
    assert module == {
        "class": "torch.nn.modules.linear.Linear",
        "training": True,
        "in_features": 3,
        "out_features": 2,
    }


def test_what_cannot_be_given_is_opaque(server):
    value = {"long": "x" * 5_000_000, "huge": 1 << 100_000, "code": Call("os.system", ("id",))}
    value |= {"mixed": [tensor(), 1], "cycle": value}
    assert config(server, torch_zip(value)) == {
        "long": "<5000000 bytes, too many to send>",
        "huge": "<builtins.int>",
        "code": "<os.system('id')>",
        "mixed": [1],
        "cycle": "<a reference to an enclosing value>",
    }


def test_sharing_cannot_multiply_values_without_bound(start_server):
    value = ["x" * 1000]
    for _ in range(60):
        value = [value, value]
    with refused("LIMIT_EXCEEDED", "max-header-bytes"):
        config(start_server("--max-header-bytes", "1000000"), torch_zip(value))


def test_formats_without_a_pickle_give_their_metadata(server):
    content = safetensors_of({"__metadata__": {"format": "pt", "ss.rank": "8", "odd": [1, 2]}})
    assert config(server, content) == {"format": "pt", "odd": "[1,2]", "ss.rank": "8"}
    assert config(server, content, top_level_key="format") == "pt"
    assert config(server, content, top_level_key="ss") == {"rank": "8"}
    assert config(server, fixture_bytes("burn.bpk"))["producer"] == "burn"
    with refused("KEY_NOT_FOUND", "'format', 'odd', 'ss.rank'"):
        config(server, content, top_level_key="epoch")


def test_omegaconf_gives_its_values(server):
    content = (CHECKPOINTS / "omegaconf.pt").read_bytes()
    kind = {"class": "omegaconf.dictconfig.DictConfig"}
    model = {**kind, "width": 8, "drop": [0.5, None]}
    values = {**kind, "model": model, "name": "${model.width}", "on": True}
    assert config(server, content) == {"cfg": values}
    assert config(server, content, top_level_key="cfg.model") == model
