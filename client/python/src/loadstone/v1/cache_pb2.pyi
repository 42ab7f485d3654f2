# mypy: ignore-errors
from loadstone.v1 import view_pb2 as _view_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CachedModel(_message.Message):
    __slots__ = ["cached_bytes", "file_count", "last_use_time_unix_seconds", "model", "pinned", "total_bytes", "version"]
    CACHED_BYTES_FIELD_NUMBER: _ClassVar[int]
    FILE_COUNT_FIELD_NUMBER: _ClassVar[int]
    LAST_USE_TIME_UNIX_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    cached_bytes: int
    file_count: int
    last_use_time_unix_seconds: int
    model: str
    pinned: bool
    total_bytes: int
    version: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ..., cached_bytes: _Optional[int] = ..., total_bytes: _Optional[int] = ..., file_count: _Optional[int] = ..., last_use_time_unix_seconds: _Optional[int] = ..., pinned: bool = ...) -> None: ...

class EvictCachedModelRequest(_message.Message):
    __slots__ = ["model", "version"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class EvictCachedModelResponse(_message.Message):
    __slots__ = ["freed_bytes"]
    FREED_BYTES_FIELD_NUMBER: _ClassVar[int]
    freed_bytes: int
    def __init__(self, freed_bytes: _Optional[int] = ...) -> None: ...

class ListCachedModelsRequest(_message.Message):
    __slots__ = ["page_size", "page_token", "prefix"]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    prefix: str
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCachedModelsResponse(_message.Message):
    __slots__ = ["capacity_bytes", "models", "next_page_token", "pinned_bytes", "used_bytes"]
    CAPACITY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PINNED_BYTES_FIELD_NUMBER: _ClassVar[int]
    USED_BYTES_FIELD_NUMBER: _ClassVar[int]
    capacity_bytes: int
    models: _containers.RepeatedCompositeFieldContainer[CachedModel]
    next_page_token: str
    pinned_bytes: int
    used_bytes: int
    def __init__(self, models: _Optional[_Iterable[_Union[CachedModel, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., capacity_bytes: _Optional[int] = ..., used_bytes: _Optional[int] = ..., pinned_bytes: _Optional[int] = ...) -> None: ...

class PinModelRequest(_message.Message):
    __slots__ = ["model", "view"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    model: str
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ...) -> None: ...

class PinModelResponse(_message.Message):
    __slots__ = ["done_bytes", "models", "total_bytes"]
    DONE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    done_bytes: int
    models: _containers.RepeatedCompositeFieldContainer[CachedModel]
    total_bytes: int
    def __init__(self, done_bytes: _Optional[int] = ..., total_bytes: _Optional[int] = ..., models: _Optional[_Iterable[_Union[CachedModel, _Mapping]]] = ...) -> None: ...

class UnpinModelRequest(_message.Message):
    __slots__ = ["model", "version"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    version: str
    def __init__(self, model: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class UnpinModelResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...
