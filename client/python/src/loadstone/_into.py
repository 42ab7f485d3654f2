"""Fills arrays and tensors that the caller already has."""

import contextlib
import ctypes
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from loadstone._cluster import Cluster
from loadstone._errors import LoadstoneError
from loadstone._job import Job
from loadstone._manifest import Manifest, dtype_name
from loadstone._plan import Range
from loadstone._read import Reader
from loadstone._tensors import Bytes, Framework, Makers, T, Tensors, form_of
from loadstone.v1.tensor_pb2 import TensorInfo

# Of each of the two pinned buffers through which an accelerator is filled.
_STAGING_BYTES = 128 << 20


@dataclass
class _Target:
    info: TensorInfo
    # A NumPy array, or a torch tensor that is detached from its gradient.
    value: Any
    is_torch: bool

    @property
    def framework(self) -> Framework:
        return "torch" if self.is_torch else "numpy"

    @property
    def on_host(self) -> bool:
        return not self.is_torch or self.value.device.type == "cpu"

    def flat_bytes(self) -> Any:
        """Its memory as a row of bytes, or None if that is not laid out as the server sends it."""
        value = self.value
        if self.is_torch:
            plain = value.is_contiguous() and not value.is_conj() and not value.is_neg()
            row = value.as_strided((value.numel(),), (1,)) if plain else None
            return None if row is None else row.view(sys.modules["torch"].uint8)
        plain = value.flags.c_contiguous and value.nbytes == self.info.size_bytes
        return value.reshape(-1).view(np.uint8) if plain else None

    def make(self, data: Bytes) -> Any:
        return Makers(self.framework).find(self.info)(data, 0)


def _checked(name: str, value: object) -> tuple[Any, bool]:
    """`value` in a form that can be written to, and whether it is torch's."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        # A subclass, such as DTensor, need not hold its own elements.
        is_plain = type(value) in (torch.Tensor, torch.nn.Parameter)
        if not is_plain or value.is_meta or value.layout != torch.strided:
            raise TypeError(
                f"into[{name!r}] is no dense tensor with memory of its own; use to_empty() on a "
                "module of the meta device, and to_local() on a DTensor"
            )
        # Before 2.6 it has no one way to wait for every kind of device.
        if value.device.type != "cpu" and not hasattr(torch, "accelerator"):
            raise TypeError(f"into[{name!r}] is on {value.device}, which needs torch 2.6 or later")
        return value.detach(), True
    if not isinstance(value, np.ndarray) or not value.flags.writeable:
        raise TypeError(f"into[{name!r}] must be a torch tensor or a writable NumPy array")
    return np.asarray(value), False


def _place(value: Any, is_torch: bool) -> tuple[object, ...]:
    """The same for tied tensors."""
    start = (value.device, value.data_ptr()) if is_torch else value.ctypes.data
    return start, tuple(value.shape), value.stride() if is_torch else value.strides, value.dtype


def _host_memory(flat: Any, is_torch: bool) -> memoryview:
    """The memory of a row of bytes, which the caller must keep alive."""
    if not is_torch:
        return memoryview(flat)
    # After Tensor.numpy(), torch would never again let the tensor's storage be resized or freed.
    return memoryview((ctypes.c_ubyte * len(flat)).from_address(flat.data_ptr())).cast("B")


def _misfit(target: _Target) -> str | None:
    info, value = target.info, target.value
    if (tuple(value.shape), value.dtype) == form_of(info, target.framework):
        return None
    return (
        f"{info.name!r} is {dtype_name(info.dtype)} {list(info.shape)} in the model, "
        f"but {value.dtype} {list(value.shape)} in `into`"
    )


def load_into(cluster: Cluster, manifest: Manifest, into: Mapping[str, T], job: Job) -> Tensors[T]:
    reader = Reader(cluster, manifest, job)
    reader.check_readable(whole=False)
    filler = _Filler(manifest, into)
    job.total = filler.total_bytes
    torch = sys.modules.get("torch")
    # Only in this mode may tensors that were made in it be written to.
    with torch.inference_mode() if torch else contextlib.nullcontext():
        filler.fill(reader)
    tensors = Tensors(into)
    tensors.fingerprint = manifest.fingerprint
    tensors.transport, tensors.transport_reason = reader.transport, reader.http_problem
    return tensors


class _Filler:
    """Finds every fault of `into` when it is made, which is before any byte moves."""

    def __init__(self, manifest: Manifest, into: Mapping[str, Any]) -> None:
        groups: dict[tuple[object, ...], list[_Target]] = {}
        absent = {}
        for name, given in into.items():
            value, is_torch = _checked(name, given)
            place = _place(value, is_torch)
            if name in manifest._by_name:
                groups.setdefault(place, []).append(_Target(manifest._find(name), value, is_torch))
            else:
                absent[name] = place
        # A file leaves out a weight that is tied to another, and filling that one fills both.
        for name, place in absent.items():
            if place not in groups or 0 in into[name].shape:
                manifest._find(name)
        misfits = [fault for group in groups.values() for each in group if (fault := _misfit(each))]
        if misfits:
            more = f", and so are {len(misfits) - 3} more" if len(misfits) > 3 else ""
            raise LoadstoneError(
                f"{'; '.join(misfits[:3])}{more}; cast or reshape with the view",
                "FAILED_PRECONDITION",
                "MODEL_DOES_NOT_FIT",
            )
        filled = [group for group in groups.values() if group[0].info.size_bytes]
        self._targets = [first for first, *_ in filled]
        # Tied in `into` but stored twice, so only their bytes can show that they are the same.
        self._twins = [
            (first, other)
            for first, *others in filled
            for other in others
            if (other.info.alias_of or other.info.name) != (first.info.alias_of or first.info.name)
        ]
        twins = [each for pair in self._twins for each in pair]
        self.total_bytes = sum(each.info.size_bytes for each in [*self._targets, *twins])

    def fill(self, reader: Reader) -> None:
        for first, other in self._twins:
            _check_equal(reader, first.info, other.info)
        ranges, on_device = [], []
        for target in self._targets:
            name, size, flat = target.info.name, target.info.size_bytes, target.flat_bytes()
            if flat is None:
                target.value[...] = target.make(_fetch(reader, name, 0, size))
            elif target.on_host:
                ranges.append(Range(name, 0, size, _host_memory(flat, target.is_torch), 0))
                if target.is_torch and not target.value.is_inference():
                    # As after copy_(), a backward pass that saved the old values must fail.
                    sys.modules["torch"].autograd.graph.increment_version(target.value)
            else:
                on_device.append((name, flat))
        reader.read(ranges)
        if on_device:
            _fill_accelerator(reader, on_device)


def _fetch(reader: Reader, name: str, offset: int, size: int) -> Bytes:
    data = np.empty(size, np.uint8)
    reader.read([Range(name, offset, size, data.data, 0)])
    return data


def _check_equal(reader: Reader, first: TensorInfo, other: TensorInfo) -> None:
    for offset in range(0, first.size_bytes, _STAGING_BYTES // 2):
        size = min(_STAGING_BYTES // 2, first.size_bytes - offset)
        parts = [_fetch(reader, each.name, offset, size) for each in (first, other)]
        if not np.array_equal(parts[0], parts[1]):
            raise LoadstoneError(
                f"{first.name!r} and {other.name!r} share their memory in `into`, but differ in "
                "the model; untie them, or leave one out",
                "FAILED_PRECONDITION",
                "MODEL_DOES_NOT_FIT",
            )


def _batches(tensors: Iterable[tuple[str, Any]]) -> Iterator[list[tuple[str, int, Any]]]:
    """Parts of the rows of bytes, each with its name and offset, that fill one staging buffer."""
    batch, room = [], _STAGING_BYTES
    for name, flat in tensors:
        offset = 0
        while offset < len(flat):
            part = flat[offset : offset + room]
            batch.append((name, offset, part))
            offset, room = offset + len(part), room - len(part)
            if not room:
                yield batch
                batch, room = [], _STAGING_BYTES
    if batch:
        yield batch


def _fill_accelerator(reader: Reader, tensors: list[tuple[str, Any]]) -> None:
    """One pinned buffer is copied to the devices while the other is filled from the network."""
    torch = sys.modules["torch"]
    size = min(sum(len(flat) for _, flat in tensors), _STAGING_BYTES)
    # Each buffer, with the events that tell when the copies out of it have ended.
    buffers: deque[tuple[Any, list[Any]]] = deque(
        (torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True), []) for _ in range(2)
    )
    try:
        for batch in _batches(tensors):
            buffers.rotate()
            buffer, copies = buffers[0]
            while copies:
                copies.pop().synchronize()
            sizes = [len(part) for _, _, part in batch]
            staged = list(zip(batch, buffer[: sum(sizes)].split(sizes), strict=True))
            reader.read([Range(n, at, len(s), s.numpy().data, 0) for (n, at, _), s in staged])
            for (_, _, part), source in staged:
                part.copy_(source, non_blocking=True)
            devices = {part.device for _, _, part in batch}
            copies += [torch.accelerator.current_stream(each).record_event() for each in devices]
    finally:
        for _, copies in buffers:
            for copy in copies:
                copy.synchronize()
