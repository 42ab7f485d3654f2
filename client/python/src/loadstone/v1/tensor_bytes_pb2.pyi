# mypy: ignore-errors
from loadstone.v1 import view_pb2 as _view_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TensorBytesRequest(_message.Message):
    __slots__ = ["checksums", "fingerprint", "model", "names_sha256", "ranges", "view"]
    class Range(_message.Message):
        __slots__ = ["length", "offset"]
        LENGTH_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        length: int
        offset: int
        def __init__(self, offset: _Optional[int] = ..., length: _Optional[int] = ...) -> None: ...
    CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAMES_SHA256_FIELD_NUMBER: _ClassVar[int]
    RANGES_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    checksums: bool
    fingerprint: str
    model: str
    names_sha256: str
    ranges: _containers.RepeatedCompositeFieldContainer[TensorBytesRequest.Range]
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., fingerprint: _Optional[str] = ..., ranges: _Optional[_Iterable[_Union[TensorBytesRequest.Range, _Mapping]]] = ..., checksums: bool = ..., names_sha256: _Optional[str] = ...) -> None: ...
