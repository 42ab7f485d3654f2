# mypy: ignore-errors
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ConfigEntry(_message.Message):
    __slots__ = ["big_int_value", "bool_value", "bytes_value", "depth", "float_value", "int_value", "key", "list_value", "map_value", "none_value", "opaque_value", "path", "string_value"]
    class Container(_message.Message):
        __slots__ = ["class_name"]
        CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
        class_name: str
        def __init__(self, class_name: _Optional[str] = ...) -> None: ...
    BIG_INT_VALUE_FIELD_NUMBER: _ClassVar[int]
    BOOL_VALUE_FIELD_NUMBER: _ClassVar[int]
    BYTES_VALUE_FIELD_NUMBER: _ClassVar[int]
    DEPTH_FIELD_NUMBER: _ClassVar[int]
    FLOAT_VALUE_FIELD_NUMBER: _ClassVar[int]
    INT_VALUE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LIST_VALUE_FIELD_NUMBER: _ClassVar[int]
    MAP_VALUE_FIELD_NUMBER: _ClassVar[int]
    NONE_VALUE_FIELD_NUMBER: _ClassVar[int]
    OPAQUE_VALUE_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    STRING_VALUE_FIELD_NUMBER: _ClassVar[int]
    big_int_value: str
    bool_value: bool
    bytes_value: bytes
    depth: int
    float_value: float
    int_value: int
    key: str
    list_value: ConfigEntry.Container
    map_value: ConfigEntry.Container
    none_value: bool
    opaque_value: str
    path: str
    string_value: str
    def __init__(self, path: _Optional[str] = ..., key: _Optional[str] = ..., depth: _Optional[int] = ..., none_value: bool = ..., bool_value: bool = ..., int_value: _Optional[int] = ..., big_int_value: _Optional[str] = ..., float_value: _Optional[float] = ..., string_value: _Optional[str] = ..., bytes_value: _Optional[bytes] = ..., map_value: _Optional[_Union[ConfigEntry.Container, _Mapping]] = ..., list_value: _Optional[_Union[ConfigEntry.Container, _Mapping]] = ..., opaque_value: _Optional[str] = ...) -> None: ...
