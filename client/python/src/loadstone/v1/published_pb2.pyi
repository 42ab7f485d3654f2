# mypy: ignore-errors
from loadstone.v1 import view_pb2 as _view_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetPublishedModelRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class GetPublishedModelResponse(_message.Message):
    __slots__ = ["published", "warnings"]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    published: PublishedModel
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, published: _Optional[_Union[PublishedModel, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class PublishModelRequest(_message.Message):
    __slots__ = ["model", "name", "view"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    model: str
    name: str
    view: _view_pb2.View
    def __init__(self, name: _Optional[str] = ..., model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ...) -> None: ...

class PublishModelResponse(_message.Message):
    __slots__ = ["published", "warnings"]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    published: PublishedModel
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, published: _Optional[_Union[PublishedModel, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class PublishedModel(_message.Message):
    __slots__ = ["bucket_address", "commit", "model", "name", "publish_time_unix_seconds", "publisher", "size_bytes", "view"]
    BUCKET_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PUBLISHER_FIELD_NUMBER: _ClassVar[int]
    PUBLISH_TIME_UNIX_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    bucket_address: str
    commit: str
    model: str
    name: str
    publish_time_unix_seconds: int
    publisher: str
    size_bytes: int
    view: _view_pb2.View
    def __init__(self, name: _Optional[str] = ..., model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., publisher: _Optional[str] = ..., publish_time_unix_seconds: _Optional[int] = ..., size_bytes: _Optional[int] = ..., commit: _Optional[str] = ..., bucket_address: _Optional[str] = ...) -> None: ...

class UnpublishModelRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class UnpublishModelResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...
