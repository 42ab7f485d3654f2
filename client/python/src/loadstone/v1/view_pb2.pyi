# mypy: ignore-errors
from loadstone.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CONVENTION_BURN: Convention
CONVENTION_PYTORCH: Convention
CONVENTION_UNSPECIFIED: Convention
DESCRIPTOR: _descriptor.FileDescriptor
MODULE_KIND_LINEAR: ModuleKind
MODULE_KIND_NORM: ModuleKind
MODULE_KIND_PRELU: ModuleKind
MODULE_KIND_UNSPECIFIED: ModuleKind

class Adapt(_message.Message):
    __slots__ = ["modules", "stored_as", "wanted_as"]
    class Module(_message.Message):
        __slots__ = ["kind", "pattern"]
        KIND_FIELD_NUMBER: _ClassVar[int]
        PATTERN_FIELD_NUMBER: _ClassVar[int]
        kind: ModuleKind
        pattern: str
        def __init__(self, pattern: _Optional[str] = ..., kind: _Optional[_Union[ModuleKind, str]] = ...) -> None: ...
    MODULES_FIELD_NUMBER: _ClassVar[int]
    STORED_AS_FIELD_NUMBER: _ClassVar[int]
    WANTED_AS_FIELD_NUMBER: _ClassVar[int]
    modules: _containers.RepeatedCompositeFieldContainer[Adapt.Module]
    stored_as: Convention
    wanted_as: Convention
    def __init__(self, stored_as: _Optional[_Union[Convention, str]] = ..., wanted_as: _Optional[_Union[Convention, str]] = ..., modules: _Optional[_Iterable[_Union[Adapt.Module, _Mapping]]] = ...) -> None: ...

class Cast(_message.Message):
    __slots__ = ["any_kind", "dtype", "pattern"]
    ANY_KIND_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    any_kind: bool
    dtype: _tensor_pb2.DataType
    pattern: str
    def __init__(self, pattern: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., any_kind: bool = ...) -> None: ...

class Concat(_message.Message):
    __slots__ = ["axis", "expected_count", "patterns", "replacement", "stack"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    PATTERNS_FIELD_NUMBER: _ClassVar[int]
    REPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    axis: int
    expected_count: int
    patterns: _containers.RepeatedScalarFieldContainer[str]
    replacement: str
    stack: bool
    def __init__(self, patterns: _Optional[_Iterable[str]] = ..., replacement: _Optional[str] = ..., axis: _Optional[int] = ..., stack: bool = ..., expected_count: _Optional[int] = ...) -> None: ...

class Constant(_message.Message):
    __slots__ = ["dtype", "if_absent", "name", "shape", "values"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    IF_ABSENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DataType
    if_absent: bool
    name: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., values: _Optional[_Iterable[float]] = ..., if_absent: bool = ...) -> None: ...

class Copy(_message.Message):
    __slots__ = ["if_absent", "pattern", "replacement"]
    IF_ABSENT_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    REPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    if_absent: bool
    pattern: str
    replacement: str
    def __init__(self, pattern: _Optional[str] = ..., replacement: _Optional[str] = ..., if_absent: bool = ...) -> None: ...

class DeinterleaveRotary(_message.Message):
    __slots__ = ["heads", "heads_keys", "pattern"]
    HEADS_FIELD_NUMBER: _ClassVar[int]
    HEADS_KEYS_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    heads: int
    heads_keys: _containers.RepeatedScalarFieldContainer[str]
    pattern: str
    def __init__(self, pattern: _Optional[str] = ..., heads: _Optional[int] = ..., heads_keys: _Optional[_Iterable[str]] = ...) -> None: ...

class Dequantize(_message.Message):
    __slots__ = ["dtype", "pattern"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DataType
    pattern: str
    def __init__(self, pattern: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ...) -> None: ...

class Fit(_message.Message):
    __slots__ = ["allow_partial", "skip_enum_variants", "stored_as", "targets", "wanted_as"]
    class Target(_message.Message):
        __slots__ = ["dtype", "kind", "name", "optional", "shape"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        OPTIONAL_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        dtype: _tensor_pb2.DataType
        kind: ModuleKind
        name: str
        optional: bool
        shape: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, name: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., kind: _Optional[_Union[ModuleKind, str]] = ..., optional: bool = ...) -> None: ...
    ALLOW_PARTIAL_FIELD_NUMBER: _ClassVar[int]
    SKIP_ENUM_VARIANTS_FIELD_NUMBER: _ClassVar[int]
    STORED_AS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    WANTED_AS_FIELD_NUMBER: _ClassVar[int]
    allow_partial: bool
    skip_enum_variants: bool
    stored_as: Convention
    targets: _containers.RepeatedCompositeFieldContainer[Fit.Target]
    wanted_as: Convention
    def __init__(self, targets: _Optional[_Iterable[_Union[Fit.Target, _Mapping]]] = ..., stored_as: _Optional[_Union[Convention, str]] = ..., wanted_as: _Optional[_Union[Convention, str]] = ..., allow_partial: bool = ..., skip_enum_variants: bool = ...) -> None: ...

class FitReport(_message.Message):
    __slots__ = ["applied", "fits", "mismatched", "missing", "unused"]
    class Mismatch(_message.Message):
        __slots__ = ["found_shape", "name", "reason", "wanted_shape"]
        FOUND_SHAPE_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        REASON_FIELD_NUMBER: _ClassVar[int]
        WANTED_SHAPE_FIELD_NUMBER: _ClassVar[int]
        found_shape: _containers.RepeatedScalarFieldContainer[int]
        name: str
        reason: str
        wanted_shape: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, name: _Optional[str] = ..., wanted_shape: _Optional[_Iterable[int]] = ..., found_shape: _Optional[_Iterable[int]] = ..., reason: _Optional[str] = ...) -> None: ...
    class Missing(_message.Message):
        __slots__ = ["name", "suggestion"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        SUGGESTION_FIELD_NUMBER: _ClassVar[int]
        name: str
        suggestion: str
        def __init__(self, name: _Optional[str] = ..., suggestion: _Optional[str] = ...) -> None: ...
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    FITS_FIELD_NUMBER: _ClassVar[int]
    MISMATCHED_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    UNUSED_FIELD_NUMBER: _ClassVar[int]
    applied: _containers.RepeatedScalarFieldContainer[str]
    fits: bool
    mismatched: _containers.RepeatedCompositeFieldContainer[FitReport.Mismatch]
    missing: _containers.RepeatedCompositeFieldContainer[FitReport.Missing]
    unused: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, fits: bool = ..., applied: _Optional[_Iterable[str]] = ..., missing: _Optional[_Iterable[_Union[FitReport.Missing, _Mapping]]] = ..., unused: _Optional[_Iterable[str]] = ..., mismatched: _Optional[_Iterable[_Union[FitReport.Mismatch, _Mapping]]] = ...) -> None: ...

class FoldWeightNorm(_message.Message):
    __slots__ = ["pattern"]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    pattern: str
    def __init__(self, pattern: _Optional[str] = ...) -> None: ...

class GraphOptions(_message.Message):
    __slots__ = ["dimensions", "disabled_passes", "enabled_passes", "free_zero_dimensions"]
    class DimensionsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    DISABLED_PASSES_FIELD_NUMBER: _ClassVar[int]
    ENABLED_PASSES_FIELD_NUMBER: _ClassVar[int]
    FREE_ZERO_DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    dimensions: _containers.ScalarMap[str, int]
    disabled_passes: _containers.RepeatedScalarFieldContainer[str]
    enabled_passes: _containers.RepeatedScalarFieldContainer[str]
    free_zero_dimensions: bool
    def __init__(self, dimensions: _Optional[_Mapping[str, int]] = ..., disabled_passes: _Optional[_Iterable[str]] = ..., free_zero_dimensions: bool = ..., enabled_passes: _Optional[_Iterable[str]] = ...) -> None: ...

class MergeLora(_message.Message):
    __slots__ = ["adapter", "adapter_pattern", "component", "weight"]
    ADAPTER_FIELD_NUMBER: _ClassVar[int]
    ADAPTER_PATTERN_FIELD_NUMBER: _ClassVar[int]
    COMPONENT_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    adapter: str
    adapter_pattern: str
    component: str
    weight: float
    def __init__(self, adapter: _Optional[str] = ..., weight: _Optional[float] = ..., adapter_pattern: _Optional[str] = ..., component: _Optional[str] = ...) -> None: ...

class Pad(_message.Message):
    __slots__ = ["axis", "multiple", "pattern", "size", "value"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    MULTIPLE_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    axis: int
    multiple: int
    pattern: str
    size: int
    value: float
    def __init__(self, pattern: _Optional[str] = ..., axis: _Optional[int] = ..., size: _Optional[int] = ..., multiple: _Optional[int] = ..., value: _Optional[float] = ...) -> None: ...

class Permute(_message.Message):
    __slots__ = ["axes", "pattern"]
    AXES_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    axes: _containers.RepeatedScalarFieldContainer[int]
    pattern: str
    def __init__(self, pattern: _Optional[str] = ..., axes: _Optional[_Iterable[int]] = ...) -> None: ...

class Quantize(_message.Message):
    __slots__ = ["block_size", "exclude", "pattern", "scheme"]
    class Scheme(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BLOCK_SIZE_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    SCHEME_FP8_BLOCK: Quantize.Scheme
    SCHEME_FP8_CHANNEL: Quantize.Scheme
    SCHEME_UNSPECIFIED: Quantize.Scheme
    block_size: int
    exclude: _containers.RepeatedScalarFieldContainer[str]
    pattern: str
    scheme: Quantize.Scheme
    def __init__(self, pattern: _Optional[str] = ..., scheme: _Optional[_Union[Quantize.Scheme, str]] = ..., exclude: _Optional[_Iterable[str]] = ..., block_size: _Optional[int] = ...) -> None: ...

class Rename(_message.Message):
    __slots__ = ["pattern", "replacement"]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    REPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    pattern: str
    replacement: str
    def __init__(self, pattern: _Optional[str] = ..., replacement: _Optional[str] = ...) -> None: ...

class Renumber(_message.Message):
    __slots__ = ["pattern"]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    pattern: str
    def __init__(self, pattern: _Optional[str] = ...) -> None: ...

class Reshape(_message.Message):
    __slots__ = ["pattern", "shape", "start_axis", "stop_axis"]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    START_AXIS_FIELD_NUMBER: _ClassVar[int]
    STOP_AXIS_FIELD_NUMBER: _ClassVar[int]
    pattern: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    start_axis: int
    stop_axis: int
    def __init__(self, pattern: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., start_axis: _Optional[int] = ..., stop_axis: _Optional[int] = ...) -> None: ...

class Scale(_message.Message):
    __slots__ = ["factor", "offset", "pattern"]
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    factor: float
    offset: float
    pattern: str
    def __init__(self, pattern: _Optional[str] = ..., factor: _Optional[float] = ..., offset: _Optional[float] = ...) -> None: ...

class Select(_message.Message):
    __slots__ = ["exclude", "include"]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_FIELD_NUMBER: _ClassVar[int]
    exclude: _containers.RepeatedScalarFieldContainer[str]
    include: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, include: _Optional[_Iterable[str]] = ..., exclude: _Optional[_Iterable[str]] = ...) -> None: ...

class Shard(_message.Message):
    __slots__ = ["axis", "count", "index", "pattern", "unit"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    axis: int
    count: int
    index: int
    pattern: str
    unit: int
    def __init__(self, pattern: _Optional[str] = ..., axis: _Optional[int] = ..., index: _Optional[int] = ..., count: _Optional[int] = ..., unit: _Optional[int] = ...) -> None: ...

class ShiftIndex(_message.Message):
    __slots__ = ["offset", "pattern"]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    offset: int
    pattern: str
    def __init__(self, pattern: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...

class Slice(_message.Message):
    __slots__ = ["axis", "pattern", "start", "stop"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    axis: int
    pattern: str
    start: int
    stop: int
    def __init__(self, pattern: _Optional[str] = ..., axis: _Optional[int] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ...) -> None: ...

class Split(_message.Message):
    __slots__ = ["axis", "pattern", "replacements", "sizes"]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    REPLACEMENTS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    axis: int
    pattern: str
    replacements: _containers.RepeatedScalarFieldContainer[str]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, pattern: _Optional[str] = ..., replacements: _Optional[_Iterable[str]] = ..., axis: _Optional[int] = ..., sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ["adapt", "cast", "concat", "constant", "copy", "deinterleave_rotary", "dequantize", "fit", "fold_weight_norm", "merge_lora", "pad", "permute", "quantize", "rename", "renumber", "reshape", "scale", "select", "shard", "shift_index", "slice", "split"]
    ADAPT_FIELD_NUMBER: _ClassVar[int]
    CAST_FIELD_NUMBER: _ClassVar[int]
    CONCAT_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    COPY_FIELD_NUMBER: _ClassVar[int]
    DEINTERLEAVE_ROTARY_FIELD_NUMBER: _ClassVar[int]
    DEQUANTIZE_FIELD_NUMBER: _ClassVar[int]
    FIT_FIELD_NUMBER: _ClassVar[int]
    FOLD_WEIGHT_NORM_FIELD_NUMBER: _ClassVar[int]
    MERGE_LORA_FIELD_NUMBER: _ClassVar[int]
    PAD_FIELD_NUMBER: _ClassVar[int]
    PERMUTE_FIELD_NUMBER: _ClassVar[int]
    QUANTIZE_FIELD_NUMBER: _ClassVar[int]
    RENAME_FIELD_NUMBER: _ClassVar[int]
    RENUMBER_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    SELECT_FIELD_NUMBER: _ClassVar[int]
    SHARD_FIELD_NUMBER: _ClassVar[int]
    SHIFT_INDEX_FIELD_NUMBER: _ClassVar[int]
    SLICE_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    adapt: Adapt
    cast: Cast
    concat: Concat
    constant: Constant
    copy: Copy
    deinterleave_rotary: DeinterleaveRotary
    dequantize: Dequantize
    fit: Fit
    fold_weight_norm: FoldWeightNorm
    merge_lora: MergeLora
    pad: Pad
    permute: Permute
    quantize: Quantize
    rename: Rename
    renumber: Renumber
    reshape: Reshape
    scale: Scale
    select: Select
    shard: Shard
    shift_index: ShiftIndex
    slice: Slice
    split: Split
    def __init__(self, select: _Optional[_Union[Select, _Mapping]] = ..., rename: _Optional[_Union[Rename, _Mapping]] = ..., renumber: _Optional[_Union[Renumber, _Mapping]] = ..., cast: _Optional[_Union[Cast, _Mapping]] = ..., permute: _Optional[_Union[Permute, _Mapping]] = ..., reshape: _Optional[_Union[Reshape, _Mapping]] = ..., slice: _Optional[_Union[Slice, _Mapping]] = ..., shard: _Optional[_Union[Shard, _Mapping]] = ..., split: _Optional[_Union[Split, _Mapping]] = ..., concat: _Optional[_Union[Concat, _Mapping]] = ..., adapt: _Optional[_Union[Adapt, _Mapping]] = ..., fit: _Optional[_Union[Fit, _Mapping]] = ..., copy: _Optional[_Union[Copy, _Mapping]] = ..., dequantize: _Optional[_Union[Dequantize, _Mapping]] = ..., quantize: _Optional[_Union[Quantize, _Mapping]] = ..., merge_lora: _Optional[_Union[MergeLora, _Mapping]] = ..., fold_weight_norm: _Optional[_Union[FoldWeightNorm, _Mapping]] = ..., pad: _Optional[_Union[Pad, _Mapping]] = ..., constant: _Optional[_Union[Constant, _Mapping]] = ..., scale: _Optional[_Union[Scale, _Mapping]] = ..., shift_index: _Optional[_Union[ShiftIndex, _Mapping]] = ..., deinterleave_rotary: _Optional[_Union[DeinterleaveRotary, _Mapping]] = ...) -> None: ...

class View(_message.Message):
    __slots__ = ["graph", "numpy_arrays", "parts", "steps", "top_level_key", "variant"]
    class Part(_message.Message):
        __slots__ = ["file", "prefix"]
        FILE_FIELD_NUMBER: _ClassVar[int]
        PREFIX_FIELD_NUMBER: _ClassVar[int]
        file: str
        prefix: str
        def __init__(self, file: _Optional[str] = ..., prefix: _Optional[str] = ...) -> None: ...
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    NUMPY_ARRAYS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TOP_LEVEL_KEY_FIELD_NUMBER: _ClassVar[int]
    VARIANT_FIELD_NUMBER: _ClassVar[int]
    graph: GraphOptions
    numpy_arrays: bool
    parts: _containers.RepeatedCompositeFieldContainer[View.Part]
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    top_level_key: str
    variant: str
    def __init__(self, top_level_key: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., parts: _Optional[_Iterable[_Union[View.Part, _Mapping]]] = ..., graph: _Optional[_Union[GraphOptions, _Mapping]] = ..., numpy_arrays: bool = ..., variant: _Optional[str] = ...) -> None: ...

class Convention(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ModuleKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
