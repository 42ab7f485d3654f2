# mypy: ignore-errors
from loadstone.v1 import tensor_pb2 as _tensor_pb2
from loadstone.v1 import view_pb2 as _view_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DiffModelsRequest(_message.Message):
    __slots__ = ["a", "absolute_tolerance", "b", "ignore_dtypes", "relative_tolerance"]
    class Side(_message.Message):
        __slots__ = ["model", "view"]
        MODEL_FIELD_NUMBER: _ClassVar[int]
        VIEW_FIELD_NUMBER: _ClassVar[int]
        model: str
        view: _view_pb2.View
        def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ...) -> None: ...
    ABSOLUTE_TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    IGNORE_DTYPES_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_TOLERANCE_FIELD_NUMBER: _ClassVar[int]
    a: DiffModelsRequest.Side
    absolute_tolerance: float
    b: DiffModelsRequest.Side
    ignore_dtypes: bool
    relative_tolerance: float
    def __init__(self, a: _Optional[_Union[DiffModelsRequest.Side, _Mapping]] = ..., b: _Optional[_Union[DiffModelsRequest.Side, _Mapping]] = ..., absolute_tolerance: _Optional[float] = ..., relative_tolerance: _Optional[float] = ..., ignore_dtypes: bool = ...) -> None: ...

class DiffModelsResponse(_message.Message):
    __slots__ = ["agree", "done_bytes", "equal_count", "steps", "tensors", "total_bytes", "unexplained_count", "warnings"]
    AGREE_FIELD_NUMBER: _ClassVar[int]
    DONE_BYTES_FIELD_NUMBER: _ClassVar[int]
    EQUAL_COUNT_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    UNEXPLAINED_COUNT_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    agree: bool
    done_bytes: int
    equal_count: int
    steps: _containers.RepeatedCompositeFieldContainer[_view_pb2.Step]
    tensors: _containers.RepeatedCompositeFieldContainer[TensorDiff]
    total_bytes: int
    unexplained_count: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, tensors: _Optional[_Iterable[_Union[TensorDiff, _Mapping]]] = ..., steps: _Optional[_Iterable[_Union[_view_pb2.Step, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., done_bytes: _Optional[int] = ..., total_bytes: _Optional[int] = ..., agree: bool = ..., equal_count: _Optional[int] = ..., unexplained_count: _Optional[int] = ...) -> None: ...

class GetStatsRequest(_message.Message):
    __slots__ = ["histogram_bins", "model", "view"]
    HISTOGRAM_BINS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    histogram_bins: int
    model: str
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., histogram_bins: _Optional[int] = ...) -> None: ...

class GetStatsResponse(_message.Message):
    __slots__ = ["done_bytes", "fingerprint", "resolved_model", "tensors", "total_bytes", "warnings"]
    DONE_BYTES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    done_bytes: int
    fingerprint: str
    resolved_model: str
    tensors: _containers.RepeatedCompositeFieldContainer[TensorStats]
    total_bytes: int
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, tensors: _Optional[_Iterable[_Union[TensorStats, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., done_bytes: _Optional[int] = ..., total_bytes: _Optional[int] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ...) -> None: ...

class TensorDiff(_message.Message):
    __slots__ = ["a", "b", "differing_count", "kind", "max_absolute_difference", "max_relative_difference", "name", "origin", "reordered_from"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Type(_message.Message):
        __slots__ = ["dtype", "shape"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        dtype: _tensor_pb2.DataType
        shape: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ...) -> None: ...
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    DIFFERING_COUNT_FIELD_NUMBER: _ClassVar[int]
    KIND_DTYPE: TensorDiff.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_ONLY_IN_A: TensorDiff.Kind
    KIND_ONLY_IN_B: TensorDiff.Kind
    KIND_SHAPE: TensorDiff.Kind
    KIND_UNSPECIFIED: TensorDiff.Kind
    KIND_VALUES: TensorDiff.Kind
    KIND_WITHIN_TOLERANCE: TensorDiff.Kind
    MAX_ABSOLUTE_DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    MAX_RELATIVE_DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    REORDERED_FROM_FIELD_NUMBER: _ClassVar[int]
    a: TensorDiff.Type
    b: TensorDiff.Type
    differing_count: int
    kind: TensorDiff.Kind
    max_absolute_difference: float
    max_relative_difference: float
    name: str
    origin: TensorOrigin
    reordered_from: str
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[TensorDiff.Kind, str]] = ..., a: _Optional[_Union[TensorDiff.Type, _Mapping]] = ..., b: _Optional[_Union[TensorDiff.Type, _Mapping]] = ..., max_absolute_difference: _Optional[float] = ..., max_relative_difference: _Optional[float] = ..., differing_count: _Optional[int] = ..., origin: _Optional[_Union[TensorOrigin, _Mapping]] = ..., reordered_from: _Optional[str] = ...) -> None: ...

class TensorOrigin(_message.Message):
    __slots__ = ["alternatives", "axis", "parts", "undecided"]
    class Part(_message.Message):
        __slots__ = ["axes", "name", "reshape", "slice"]
        AXES_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        RESHAPE_FIELD_NUMBER: _ClassVar[int]
        SLICE_FIELD_NUMBER: _ClassVar[int]
        axes: _containers.RepeatedScalarFieldContainer[int]
        name: str
        reshape: TensorOrigin.Shape
        slice: TensorOrigin.Range
        def __init__(self, name: _Optional[str] = ..., slice: _Optional[_Union[TensorOrigin.Range, _Mapping]] = ..., axes: _Optional[_Iterable[int]] = ..., reshape: _Optional[_Union[TensorOrigin.Shape, _Mapping]] = ...) -> None: ...
    class Range(_message.Message):
        __slots__ = ["axis", "start", "stop"]
        AXIS_FIELD_NUMBER: _ClassVar[int]
        START_FIELD_NUMBER: _ClassVar[int]
        STOP_FIELD_NUMBER: _ClassVar[int]
        axis: int
        start: int
        stop: int
        def __init__(self, axis: _Optional[int] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ...) -> None: ...
    class Shape(_message.Message):
        __slots__ = ["extents"]
        EXTENTS_FIELD_NUMBER: _ClassVar[int]
        extents: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, extents: _Optional[_Iterable[int]] = ...) -> None: ...
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    UNDECIDED_FIELD_NUMBER: _ClassVar[int]
    alternatives: _containers.RepeatedScalarFieldContainer[str]
    axis: int
    parts: _containers.RepeatedCompositeFieldContainer[TensorOrigin.Part]
    undecided: bool
    def __init__(self, parts: _Optional[_Iterable[_Union[TensorOrigin.Part, _Mapping]]] = ..., axis: _Optional[int] = ..., undecided: bool = ..., alternatives: _Optional[_Iterable[str]] = ...) -> None: ...

class TensorStats(_message.Message):
    __slots__ = ["dtype", "histogram", "infinity_count", "max", "mean", "min", "name", "nan_count", "sha256", "shape", "standard_deviation", "zero_count"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    HISTOGRAM_FIELD_NUMBER: _ClassVar[int]
    INFINITY_COUNT_FIELD_NUMBER: _ClassVar[int]
    MAX_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    MIN_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NAN_COUNT_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STANDARD_DEVIATION_FIELD_NUMBER: _ClassVar[int]
    ZERO_COUNT_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DataType
    histogram: _containers.RepeatedScalarFieldContainer[int]
    infinity_count: int
    max: float
    mean: float
    min: float
    name: str
    nan_count: int
    sha256: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    standard_deviation: float
    zero_count: int
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., min: _Optional[float] = ..., max: _Optional[float] = ..., mean: _Optional[float] = ..., standard_deviation: _Optional[float] = ..., nan_count: _Optional[int] = ..., infinity_count: _Optional[int] = ..., zero_count: _Optional[int] = ..., sha256: _Optional[str] = ..., histogram: _Optional[_Iterable[int]] = ...) -> None: ...
