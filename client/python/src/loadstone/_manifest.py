"""What a view of a model holds."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from loadstone._errors import LoadstoneError, bad_answer
from loadstone.v1 import tensor_pb2, view_pb2
from loadstone.v1.model_service_pb2 import GetManifestRequest, GetManifestResponse


@cache
def dtype_name(number: int) -> str:
    """Gives "BF16" for DATA_TYPE_BF16; for a type newer than this package, its number."""
    value = tensor_pb2.DESCRIPTOR.enum_types_by_name["DataType"].values_by_number.get(number)
    return str(value.name if value else number).removeprefix("DATA_TYPE_")


@dataclass(frozen=True)
class TensorEncoding:
    """How a tensor's codes stand for a quantised weight."""

    # Such as "gptq" or "gguf:Q4_K".
    scheme: str
    # The weight's shape once it is decoded.
    shape: tuple[int, ...]
    # The view's other tensors that decoding takes, such as scales.
    companions: tuple[str, ...]
    # Why View.dequantize() cannot decode it.
    refusal: str | None


def _encoding_of(info: tensor_pb2.TensorInfo) -> TensorEncoding | None:
    if not info.HasField("encoding"):
        return None
    found = info.encoding
    return TensorEncoding(
        found.scheme, tuple(found.shape), tuple(found.companions), found.refusal or None
    )


@dataclass(frozen=True)
class TensorInfo:
    name: str
    # As safetensors spells it: "F32", "BF16", "I64".
    dtype: str
    shape: tuple[int, ...]
    size_bytes: int
    # The stored names that it was made from.
    source_names: tuple[str, ...]
    # An earlier tensor with the very same elements.
    alias_of: str | None
    # Set if the elements are quantised codes.
    encoding: TensorEncoding | None = None


class Manifest(Mapping[str, TensorInfo]):
    """One version of a model, seen through one view: its tensors by name, in natural order.

    Pass it in place of a model's name to read exactly that version or fail with MODEL_CHANGED.

    Attributes:
        view: The view, as a message.
        message: The server's answer, every page in one.
        fingerprint: Changes whenever the model's bytes or the view do.
        resolved_model: The model's name with any moving part, such as a branch, pinned.
        format: "safetensors", "pytorch-zip", "onnx" and so on.
        total_bytes: Of all tensors.
        metadata: The file's own text metadata.
        unsupported: For each tensor that cannot be served, why not.
        warnings: Likely mistakes in the view.
        fit_report: What the view's Fit step found, if it has one.
    """

    def __init__(self, view: view_pb2.View, message: GetManifestResponse) -> None:
        self.view = view
        self.message = message
        self.fingerprint: str = message.fingerprint
        self.resolved_model: str = message.resolved_model
        self.format: str = message.format
        self.total_bytes: int = message.total_bytes
        self.metadata: dict[str, str] = dict(message.metadata)
        self.unsupported: dict[str, str] = {each.name: each.reason for each in message.unsupported}
        self.warnings: list[str] = list(message.warnings)
        self.fit_report = message.fit_report if message.HasField("fit_report") else None

    @cached_property
    def _by_name(self) -> dict[str, tensor_pb2.TensorInfo]:
        return {info.name: info for info in self.message.tensors}

    def __len__(self) -> int:
        return len(self.message.tensors)

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __getitem__(self, name: str) -> TensorInfo:
        info = self._by_name[name]
        return TensorInfo(
            name,
            dtype_name(info.dtype),
            tuple(info.shape[:]),
            info.size_bytes,
            tuple(info.source_names[:]),
            info.alias_of or None,
            _encoding_of(info),
        )

    def __repr__(self) -> str:
        return f"<Manifest of {self.resolved_model!r}: {len(self)} tensors, {self.total_bytes} B>"

    def _find(self, name: str) -> tensor_pb2.TensorInfo:
        if name in self._by_name:
            return self._by_name[name]
        if name in self.unsupported:
            message = f"tensor {name!r} cannot be served: {self.unsupported[name]}"
            raise LoadstoneError(message, "FAILED_PRECONDITION", "TENSOR_UNSUPPORTED")
        close = difflib.get_close_matches(name, list(self._by_name)[:10_000], 1)
        hint = f"did you mean {close[0]!r}?" if close else "the manifest lists the names"
        message = f"{self.resolved_model!r} has no tensor {name!r} in this view; {hint}"
        raise LoadstoneError(message, "NOT_FOUND", "TENSOR_NOT_FOUND")


def make_manifest(request: GetManifestRequest, all_pages: GetManifestResponse) -> Manifest:
    if len(all_pages.tensors) != all_pages.tensor_count:
        raise bad_answer("the manifest lacks some of its tensors")
    all_pages.resolved_model = all_pages.resolved_model or request.model
    return Manifest(request.view, all_pages)
