"""Builds views. proto/loadstone/v1/view.proto defines each step in full."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from google.protobuf import json_format, text_format

from loadstone._credentials import PathLike
from loadstone._json import read_message
from loadstone._tensors import api_dtype
from loadstone.v1 import view_pb2

Convention = Literal["pytorch", "burn"]
ModuleKind = Literal["linear", "norm", "prelu"]
QuantizeScheme = Literal["fp8-channel", "fp8-block"]


def _many(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _enum(prefix: str, name: str | None) -> str | None:
    return None if name is None else f"{prefix}_{name.upper()}"


def graph_options(
    dimensions: Mapping[str, int] | None,
    disabled_passes: str | Iterable[str],
    free_zero_dimensions: bool,
    enabled_passes: str | Iterable[str],
) -> view_pb2.GraphOptions:
    return view_pb2.GraphOptions(
        dimensions=dict(dimensions or {}),
        disabled_passes=_many(disabled_passes),
        free_zero_dimensions=free_zero_dimensions,
        enabled_passes=_many(enabled_passes),
    )


@dataclass(frozen=True)
class Target:
    """A tensor of the caller's model. An extent of -1 accepts any; no `dtype` keeps the stored."""

    shape: Sequence[int]
    dtype: object = None
    kind: ModuleKind | None = None
    optional: bool = False


class View:
    r"""How a model's tensors are to be named and laid out.

    Immutable: each step gives a new view, and steps apply in order.

        View(top_level_key="state_dict").rename(r"^module\.", "").cast("bf16")

    A pattern is an unanchored regular expression over the dotted name, in the syntax of Rust's
    regex crate; where it only chooses tensors, "" chooses all. A replacement takes $1 and ${name}.
    A type is a name such as "bf16", or NumPy's or torch's own object for it.

    Args:
        top_level_key: The entry of a nested checkpoint to start from.
        parts: Checkpoints in one folder to read as one: each file with a prefix for its names.
        variant: Which of a folder's files to read, such as "fp16".
        numpy_arrays: Whether a pickle's NumPy arrays are listed as tensors too.
    """

    def __init__(
        self,
        *,
        top_level_key: str = "",
        parts: Mapping[str, str] | None = None,
        variant: str = "",
        numpy_arrays: bool = False,
    ) -> None:
        self._message = view_pb2.View(
            top_level_key=top_level_key, variant=variant, numpy_arrays=numpy_arrays
        )
        for file, prefix in (parts or {}).items():
            self._message.parts.add(file=file, prefix=prefix)

    @classmethod
    def from_message(cls, message: view_pb2.View) -> "View":
        view = cls()
        view._message.CopyFrom(message)
        return view

    @classmethod
    def from_file(cls, path: PathLike, parameters: Mapping[str, int | str] | None = None) -> "View":
        """Reads a file such as the CLI's --view takes: JSON, with comments allowed.

        `parameters` replaces the defaults that the file declares, as --set does.
        """
        view = cls()
        read_message(path, view._message, parameters or {})
        return view

    def to_file(self, path: PathLike) -> None:
        """Writes a file that from_file() and the CLI's --view can read."""
        text = json_format.MessageToJson(self._message, preserving_proto_field_name=True)
        Path(path).write_text(text + "\n")

    def to_message(self) -> view_pb2.View:
        return View.from_message(self._message)._message

    def __eq__(self, other: object) -> bool:
        return isinstance(other, View) and self._message == other._message

    def __hash__(self) -> int:
        return hash(self._message.SerializeToString(deterministic=True))

    def __repr__(self) -> str:
        return f"<View {text_format.MessageToString(self._message, as_one_line=True)}>"

    def _step(self, kind: str, /, **fields: Any) -> "View":
        view = View.from_message(self._message)
        getattr(view._message.steps.add(**{kind: fields}), kind).SetInParent()
        return view

    def graph(
        self,
        dimensions: Mapping[str, int] | None = None,
        disabled_passes: Iterable[str] = (),
        *,
        free_zero_dimensions: bool = False,
        enabled_passes: Iterable[str] = (),
    ) -> "View":
        """Starts from the weights of an ONNX model's normalised graph, not the stored ones."""
        view = View.from_message(self._message)
        view._message.graph.CopyFrom(
            graph_options(dimensions, disabled_passes, free_zero_dimensions, enabled_passes)
        )
        view._message.graph.SetInParent()
        return view

    def select(self, *patterns: str) -> "View":
        """Keeps the tensors that match any pattern."""
        if not patterns:
            raise ValueError("select() needs at least one pattern")
        return self._step("select", include=patterns)

    def exclude(self, *patterns: str) -> "View":
        """Leaves out the tensors that match any pattern."""
        return self._step("select", exclude=patterns)

    def rename(self, pattern: str, replacement: str) -> "View":
        """Replaces every match in every name."""
        return self._step("rename", pattern=pattern, replacement=replacement)

    def copy(self, pattern: str, replacement: str, *, if_absent: bool = False) -> "View":
        """Offers each match under a second name too, such as a tied output layer."""
        return self._step("copy", pattern=pattern, replacement=replacement, if_absent=if_absent)

    def renumber(self, pattern: str = "") -> "View":
        """Closes gaps in numbered layers: fc.0, fc.2 become fc.0, fc.1."""
        return self._step("renumber", pattern=pattern)

    def shift_index(self, pattern: str, offset: int) -> "View":
        r"""Adds `offset` to the index that the first group matches, as in r"layers\.(\d+)"."""
        return self._step("shift_index", pattern=pattern, offset=offset)

    def cast(self, dtype: object, pattern: str = "", *, any_kind: bool = False) -> "View":
        """Converts floats of 16 bits or more, or integers; with `any_kind`, whatever matches."""
        return self._step("cast", pattern=pattern, dtype=api_dtype(dtype), any_kind=any_kind)

    def dequantize(self, dtype: object, pattern: str = "") -> "View":
        """Decodes quantised weights to `dtype`, under their plain names. Others stay as stored."""
        return self._step("dequantize", pattern=pattern, dtype=api_dtype(dtype))

    def merge_lora(
        self, adapter: str, weight: float = 1, *, component: str = "", adapter_pattern: str = ""
    ) -> "View":
        """Adds a LoRA adapter, which is any model name, with its scale multiplied by `weight`.

        `component`, such as "unet", and `adapter_pattern` choose a part of the adapter.
        """
        return self._step(
            "merge_lora",
            adapter=adapter,
            weight=None if weight == 1 else weight,
            component=component,
            adapter_pattern=adapter_pattern,
        )

    def fold_weight_norm(self, pattern: str = "") -> "View":
        """Replaces each weight's direction and magnitude with the weight."""
        return self._step("fold_weight_norm", pattern=pattern)

    def permute(self, pattern: str, axes: Sequence[int]) -> "View":
        return self._step("permute", pattern=pattern, axes=axes)

    def transpose(self, pattern: str) -> "View":
        """Swaps the last two axes."""
        return self._step("permute", pattern=pattern)

    def deinterleave_rotary(
        self, pattern: str, *, heads: int = 0, heads_keys: Iterable[str] = ()
    ) -> "View":
        """Reorders each head's rows from Meta's and GGUF's rotary layout to transformers'.

        Give the number of `heads`, or the keys of the model's metadata that may hold it.
        """
        keys = [heads_keys] if isinstance(heads_keys, str) else heads_keys
        return self._step("deinterleave_rotary", pattern=pattern, heads=heads, heads_keys=keys)

    def reshape(
        self,
        pattern: str,
        shape: Sequence[int],
        *,
        start_axis: int = 0,
        stop_axis: int | None = None,
    ) -> "View":
        """Puts `shape` in place of the axes [start_axis, stop_axis), by default all."""
        return self._step(
            "reshape", pattern=pattern, shape=shape, start_axis=start_axis, stop_axis=stop_axis
        )

    def slice(self, pattern: str, *, axis: int, start: int = 0, stop: int | None = None) -> "View":
        return self._step("slice", pattern=pattern, axis=axis, start=start, stop=stop)

    def shard(self, pattern: str, *, axis: int, index: int, count: int, unit: int = 0) -> "View":
        """Keeps part `index` of `count`, never cutting a run of `unit` elements."""
        return self._step("shard", pattern=pattern, axis=axis, index=index, count=count, unit=unit)

    def split(
        self, pattern: str, replacements: Sequence[str], *, axis: int = 0, sizes: Sequence[int] = ()
    ) -> "View":
        """Cuts each match into one tensor for each replacement, equal unless `sizes` is given."""
        return self._step(
            "split", pattern=pattern, replacements=_many(replacements), axis=axis, sizes=sizes
        )

    def concat(
        self,
        patterns: str | Sequence[str],
        replacement: str,
        *,
        axis: int = 0,
        stack: bool = False,
        expected_count: int = 0,
    ) -> "View":
        """Joins the tensors that `replacement` gives one name; with `stack`, along a new axis."""
        return self._step(
            "concat",
            patterns=_many(patterns),
            replacement=replacement,
            axis=axis,
            stack=stack,
            expected_count=expected_count,
        )

    def pad(
        self, pattern: str, *, axis: int, size: int = 0, multiple: int = 0, value: float = 0
    ) -> "View":
        """Lengthens an axis at its end, either to `size` or to the next `multiple`."""
        return self._step(
            "pad", pattern=pattern, axis=axis, size=size, multiple=multiple, value=value
        )

    def constant(
        self,
        name: str,
        dtype: object,
        shape: Sequence[int],
        values: float | Sequence[float] = 0,
        *,
        if_absent: bool = False,
    ) -> "View":
        """Adds a tensor, with one value for all its elements or one for each in row-major order."""
        return self._step(
            "constant",
            name=name,
            dtype=api_dtype(dtype),
            shape=shape,
            values=list(values) if isinstance(values, Iterable) else [values],
            if_absent=if_absent,
        )

    def scale(self, pattern: str, *, factor: float = 1, offset: float = 0) -> "View":
        """Makes each element x into x * factor + offset, computed in float32 or wider."""
        return self._step("scale", pattern=pattern, factor=factor, offset=offset)

    def quantize(
        self,
        scheme: QuantizeScheme,
        pattern: str = "",
        *,
        exclude: str | Iterable[str] = (),
        block_size: int = 0,
    ) -> "View":
        """Replaces matrices with FP8 codes and scales; by default, those of linear layers.

        The blocks of "fp8-block" have a side of 128, unless `block_size` is given.
        """
        return self._step(
            "quantize",
            pattern=pattern,
            scheme=_enum("SCHEME", scheme.replace("-", "_")),
            exclude=_many(exclude),
            block_size=block_size,
        )

    def adapt(
        self, stored_as: Convention, wanted_as: Convention, modules: Mapping[str, ModuleKind | None]
    ) -> "View":
        """Converts names and layouts. `modules` gives kinds by pattern; the first match wins."""
        return self._step(
            "adapt",
            stored_as=_enum("CONVENTION", stored_as),
            wanted_as=_enum("CONVENTION", wanted_as),
            modules=[
                {"pattern": pattern, "kind": _enum("MODULE_KIND", kind)}
                for pattern, kind in modules.items()
            ],
        )

    def fit(
        self,
        targets: Mapping[str, Any],
        *,
        stored_as: Convention | None = None,
        wanted_as: Convention | None = None,
        allow_partial: bool = False,
        skip_enum_variants: bool = False,
    ) -> "View":
        """Yields exactly `targets`, cast to suit, and refuses a model that does not fit them.

        A value is a Target or anything with a shape and a dtype, so `targets` may be a module's
        state_dict() or another model's manifest.
        """
        return self._step(
            "fit",
            targets=[_target_fields(name, target) for name, target in targets.items()],
            stored_as=_enum("CONVENTION", stored_as),
            wanted_as=_enum("CONVENTION", wanted_as),
            allow_partial=allow_partial,
            skip_enum_variants=skip_enum_variants,
        )


def _target_fields(name: str, value: Any) -> dict[str, Any]:
    target = value if isinstance(value, Target) else Target(value.shape, value.dtype)
    return {
        "name": name,
        "shape": list(target.shape),
        "dtype": None if target.dtype is None else api_dtype(target.dtype),
        "kind": _enum("MODULE_KIND", target.kind),
        "optional": target.optional,
    }
