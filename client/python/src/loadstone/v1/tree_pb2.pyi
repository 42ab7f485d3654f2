# mypy: ignore-errors
from loadstone.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TreeNode(_message.Message):
    __slots__ = ["depth", "key", "kind", "parameter_count", "tensor", "tensor_count", "unsupported_reason"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    KIND_LIST: TreeNode.Kind
    KIND_MAP: TreeNode.Kind
    KIND_TENSOR: TreeNode.Kind
    KIND_UNSPECIFIED: TreeNode.Kind
    PARAMETER_COUNT_FIELD_NUMBER: _ClassVar[int]
    TENSOR_COUNT_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_REASON_FIELD_NUMBER: _ClassVar[int]
    depth: int
    key: str
    kind: TreeNode.Kind
    parameter_count: int
    tensor: _tensor_pb2.TensorInfo
    tensor_count: int
    unsupported_reason: str
    def __init__(self, key: _Optional[str] = ..., depth: _Optional[int] = ..., kind: _Optional[_Union[TreeNode.Kind, str]] = ..., parameter_count: _Optional[int] = ..., tensor_count: _Optional[int] = ..., tensor: _Optional[_Union[_tensor_pb2.TensorInfo, _Mapping]] = ..., unsupported_reason: _Optional[str] = ...) -> None: ...
