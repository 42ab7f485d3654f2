# mypy: ignore-errors
from loadstone.v1 import file_pb2 as _file_pb2
from loadstone.v1 import tensor_pb2 as _tensor_pb2
from loadstone.v1 import view_pb2 as _view_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CODE_TARGET_BURN_0_21: CodeTarget
CODE_TARGET_BURN_0_22: CodeTarget
CODE_TARGET_UNSPECIFIED: CodeTarget
DESCRIPTOR: _descriptor.FileDescriptor

class GenerateCodeRequest(_message.Message):
    __slots__ = ["checksums", "crate_name", "custom_operators", "fingerprint", "graph", "max_message_bytes", "model", "precision", "resume_from", "target"]
    CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    CRATE_NAME_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_OPERATORS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    RESUME_FROM_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    checksums: bool
    crate_name: str
    custom_operators: bool
    fingerprint: str
    graph: _view_pb2.GraphOptions
    max_message_bytes: int
    model: str
    precision: _tensor_pb2.DataType
    resume_from: _file_pb2.FilePosition
    target: CodeTarget
    def __init__(self, model: _Optional[str] = ..., graph: _Optional[_Union[_view_pb2.GraphOptions, _Mapping]] = ..., target: _Optional[_Union[CodeTarget, str]] = ..., crate_name: _Optional[str] = ..., precision: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., fingerprint: _Optional[str] = ..., max_message_bytes: _Optional[int] = ..., checksums: bool = ..., resume_from: _Optional[_Union[_file_pb2.FilePosition, _Mapping]] = ..., custom_operators: bool = ...) -> None: ...

class GenerateCodeResponse(_message.Message):
    __slots__ = ["chunks", "fingerprint", "refusals", "resolved_model", "warnings"]
    class Refusal(_message.Message):
        __slots__ = ["node", "op_type", "original_name", "reason"]
        NODE_FIELD_NUMBER: _ClassVar[int]
        OP_TYPE_FIELD_NUMBER: _ClassVar[int]
        ORIGINAL_NAME_FIELD_NUMBER: _ClassVar[int]
        REASON_FIELD_NUMBER: _ClassVar[int]
        node: str
        op_type: str
        original_name: str
        reason: str
        def __init__(self, node: _Optional[str] = ..., original_name: _Optional[str] = ..., op_type: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedCompositeFieldContainer[_file_pb2.FileChunk]
    fingerprint: str
    refusals: _containers.RepeatedCompositeFieldContainer[GenerateCodeResponse.Refusal]
    resolved_model: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, chunks: _Optional[_Iterable[_Union[_file_pb2.FileChunk, _Mapping]]] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., refusals: _Optional[_Iterable[_Union[GenerateCodeResponse.Refusal, _Mapping]]] = ...) -> None: ...

class CodeTarget(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
