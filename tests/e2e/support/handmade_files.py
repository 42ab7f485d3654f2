"""Builds model files from their parts, valid or not, without the libraries that own them."""

import collections
import io
import json
import pickle
import struct
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"


def fixture_bytes(name):
    return (FIXTURES / "models" / name).read_bytes()


@dataclass
class Global:
    """Pickles as the class or function of this name, which need not exist."""

    name: str

    def __call__(self):
        raise NotImplementedError


@dataclass
class Call:
    function: str
    arguments: tuple
    state: object = None

    def __reduce__(self):
        return Global(self.function), self.arguments, self.state


@dataclass
class Storage:
    key: str = "0"
    count: int = 6
    kind: str = "Float"


def tensor(shape=(2, 3), strides=(3, 1), offset=0, storage=None, flags=()):
    arguments = (storage or Storage(), offset, shape, strides, False, collections.OrderedDict())
    return Call("torch._utils._rebuild_tensor_v2", (*arguments, *flags))


class _Pickler(pickle._Pickler):
    """Python's own pickler, in the version that lets `save` be overridden."""

    view = ()

    def persistent_id(self, value):
        if not isinstance(value, Storage):
            return None
        kind = Global(f"torch.{value.kind}Storage")
        return ("storage", kind, value.key, "cpu", value.count, *self.view)

    def save(self, value, save_persistent_id=True):
        if isinstance(value, Global):
            self.write(pickle.GLOBAL + "\n".join(value.name.rsplit(".", 1)).encode() + b"\n")
        else:
            super().save(value, save_persistent_id)


def dumps(value, protocol=2, legacy=False):
    stream = io.BytesIO()
    pickler = _Pickler(stream, protocol)
    pickler.view = (None,) if legacy else ()
    pickler.dump(value)
    return stream.getvalue()


SIX_FLOATS = struct.pack("<6f", *range(6))


def zip_of(entries, compression=zipfile.ZIP_STORED):
    """`entries` are pairs of name and bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, data in entries:
            archive.writestr(name, data)
    return stream.getvalue()


def tar_of(entries):
    """`entries` are pairs of name and bytes."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, data in entries:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


def written(write):
    """The bytes that `write` puts into the file that it is given."""
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def torch_zip(value, storages=None, protocol=2, folder="m/", extra=(), **options):
    """`value` may be a finished pickle. By default storage "0" holds six floats."""
    program = value if isinstance(value, bytes) else dumps(value, protocol)
    storages = {"0": SIX_FLOATS} if storages is None else storages
    entries = [("data.pkl", program), *((f"data/{k}", v) for k, v in storages.items()), *extra]
    return zip_of([(folder + name, data) for name, data in entries], **options)


def torch_stream(value, storages, protocol=2):
    """The legacy format. `storages` maps each key to its count and its bytes."""
    head = [0x1950A86A20F9469CFC6C, 1001, {}]
    pickles = [dumps(part, protocol, legacy=True) for part in (*head, value, list(storages))]
    return b"".join(pickles + [struct.pack("<q", n) + data for n, data in storages.values()])


def safetensors_of(header, data=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + data


def cbor(value):
    """With every head at its longest, which is valid though not what Burn writes."""

    def head(major, argument):
        return struct.pack(">BQ", major << 5 | 27, argument)

    if isinstance(value, bytes):  # Encoded already.
        return value
    if isinstance(value, bool):
        return b"\xf5" if value else b"\xf4"
    if isinstance(value, int):
        return head(0, value) if value >= 0 else head(1, -1 - value)
    if isinstance(value, float):
        return struct.pack(">Bd", 0xFB, value)
    if isinstance(value, str):
        return head(3, len(value.encode())) + value.encode()
    if isinstance(value, list):
        return head(4, len(value)) + b"".join(map(cbor, value))
    return head(5, len(value)) + b"".join(cbor(k) + cbor(v) for k, v in value.items())


def burnpack_of(header, data=b"", padded=True, version=1):
    encoded = cbor(header)
    start = b"NRUB" + struct.pack("<HI", version, len(encoded)) + encoded
    return start + bytes(-len(start) % 256 if padded else 0) + data


def record(dtype, shape, begin, end, **more):
    """A tensor's entry in a safetensors or Burnpack header."""
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end], **more}
