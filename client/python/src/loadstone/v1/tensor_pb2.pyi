# mypy: ignore-errors
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DATA_TYPE_BF16: DataType
DATA_TYPE_BOOL: DataType
DATA_TYPE_C128: DataType
DATA_TYPE_C64: DataType
DATA_TYPE_F16: DataType
DATA_TYPE_F32: DataType
DATA_TYPE_F4: DataType
DATA_TYPE_F64: DataType
DATA_TYPE_F6_E2M3: DataType
DATA_TYPE_F6_E3M2: DataType
DATA_TYPE_F8_E4M3: DataType
DATA_TYPE_F8_E4M3FNUZ: DataType
DATA_TYPE_F8_E5M2: DataType
DATA_TYPE_F8_E5M2FNUZ: DataType
DATA_TYPE_F8_E8M0: DataType
DATA_TYPE_I16: DataType
DATA_TYPE_I2: DataType
DATA_TYPE_I32: DataType
DATA_TYPE_I4: DataType
DATA_TYPE_I64: DataType
DATA_TYPE_I8: DataType
DATA_TYPE_STRING: DataType
DATA_TYPE_U16: DataType
DATA_TYPE_U2: DataType
DATA_TYPE_U32: DataType
DATA_TYPE_U4: DataType
DATA_TYPE_U64: DataType
DATA_TYPE_U8: DataType
DATA_TYPE_UNSPECIFIED: DataType
DESCRIPTOR: _descriptor.FileDescriptor

class TensorChunk(_message.Message):
    __slots__ = ["crc32c", "data", "info", "name", "offset"]
    CRC32C_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    crc32c: int
    data: bytes
    info: TensorInfo
    name: str
    offset: int
    def __init__(self, name: _Optional[str] = ..., offset: _Optional[int] = ..., info: _Optional[_Union[TensorInfo, _Mapping]] = ..., crc32c: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class TensorEncoding(_message.Message):
    __slots__ = ["companions", "refusal", "scheme", "shape"]
    COMPANIONS_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    companions: _containers.RepeatedScalarFieldContainer[str]
    refusal: str
    scheme: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, scheme: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., companions: _Optional[_Iterable[str]] = ..., refusal: _Optional[str] = ...) -> None: ...

class TensorInfo(_message.Message):
    __slots__ = ["alias_of", "dtype", "encoding", "name", "shape", "size_bytes", "source_names"]
    ALIAS_OF_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SOURCE_NAMES_FIELD_NUMBER: _ClassVar[int]
    alias_of: str
    dtype: DataType
    encoding: TensorEncoding
    name: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    size_bytes: int
    source_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., dtype: _Optional[_Union[DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., size_bytes: _Optional[int] = ..., source_names: _Optional[_Iterable[str]] = ..., alias_of: _Optional[str] = ..., encoding: _Optional[_Union[TensorEncoding, _Mapping]] = ...) -> None: ...

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
