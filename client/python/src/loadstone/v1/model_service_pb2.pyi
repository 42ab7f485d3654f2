# mypy: ignore-errors
from loadstone.v1 import cache_pb2 as _cache_pb2
from loadstone.v1 import codegen_pb2 as _codegen_pb2
from loadstone.v1 import config_pb2 as _config_pb2
from loadstone.v1 import file_pb2 as _file_pb2
from loadstone.v1 import graph_pb2 as _graph_pb2
from loadstone.v1 import published_pb2 as _published_pb2
from loadstone.v1 import tensor_pb2 as _tensor_pb2
from loadstone.v1 import tree_pb2 as _tree_pb2
from loadstone.v1 import values_pb2 as _values_pb2
from loadstone.v1 import view_pb2 as _view_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
EXPORT_FORMAT_BURNPACK: ExportFormat
EXPORT_FORMAT_FOLDER: ExportFormat
EXPORT_FORMAT_ONNX: ExportFormat
EXPORT_FORMAT_SAFETENSORS: ExportFormat
EXPORT_FORMAT_UNSPECIFIED: ExportFormat

class CreateBundleRequest(_message.Message):
    __slots__ = ["entry", "files"]
    class FilesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    entry: str
    files: _containers.ScalarMap[str, str]
    def __init__(self, files: _Optional[_Mapping[str, str]] = ..., entry: _Optional[str] = ...) -> None: ...

class CreateBundleResponse(_message.Message):
    __slots__ = ["model"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class DeleteModelRequest(_message.Message):
    __slots__ = ["model", "with_files"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    WITH_FILES_FIELD_NUMBER: _ClassVar[int]
    model: str
    with_files: bool
    def __init__(self, model: _Optional[str] = ..., with_files: bool = ...) -> None: ...

class DeleteModelResponse(_message.Message):
    __slots__ = ["deleted"]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    deleted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, deleted: _Optional[_Iterable[str]] = ...) -> None: ...

class ExportModelRequest(_message.Message):
    __slots__ = ["checksums", "file_name", "fingerprint", "format", "max_message_bytes", "max_shard_bytes", "model", "paths", "resume_from", "view"]
    CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    FILE_NAME_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_SHARD_BYTES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    RESUME_FROM_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    checksums: bool
    file_name: str
    fingerprint: str
    format: ExportFormat
    max_message_bytes: int
    max_shard_bytes: int
    model: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    resume_from: _file_pb2.FilePosition
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., format: _Optional[_Union[ExportFormat, str]] = ..., file_name: _Optional[str] = ..., fingerprint: _Optional[str] = ..., max_message_bytes: _Optional[int] = ..., checksums: bool = ..., resume_from: _Optional[_Union[_file_pb2.FilePosition, _Mapping]] = ..., max_shard_bytes: _Optional[int] = ..., paths: _Optional[_Iterable[str]] = ...) -> None: ...

class ExportModelResponse(_message.Message):
    __slots__ = ["chunks", "fingerprint", "resolved_model", "warnings"]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedCompositeFieldContainer[_file_pb2.FileChunk]
    fingerprint: str
    resolved_model: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, chunks: _Optional[_Iterable[_Union[_file_pb2.FileChunk, _Mapping]]] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class GetConfigRequest(_message.Message):
    __slots__ = ["model", "page_size", "page_token", "top_level_key"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOP_LEVEL_KEY_FIELD_NUMBER: _ClassVar[int]
    model: str
    page_size: int
    page_token: str
    top_level_key: str
    def __init__(self, model: _Optional[str] = ..., top_level_key: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class GetConfigResponse(_message.Message):
    __slots__ = ["entries", "fingerprint", "next_page_token", "resolved_model"]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[_config_pb2.ConfigEntry]
    fingerprint: str
    next_page_token: str
    resolved_model: str
    def __init__(self, entries: _Optional[_Iterable[_Union[_config_pb2.ConfigEntry, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ...) -> None: ...

class GetManifestRequest(_message.Message):
    __slots__ = ["model", "page_size", "page_token", "view"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    model: str
    page_size: int
    page_token: str
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class GetManifestResponse(_message.Message):
    __slots__ = ["fingerprint", "fit_report", "format", "metadata", "next_page_token", "resolved_model", "tensor_count", "tensors", "total_bytes", "unsupported", "warnings"]
    class MetadataEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class Unsupported(_message.Message):
        __slots__ = ["name", "reason"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        REASON_FIELD_NUMBER: _ClassVar[int]
        name: str
        reason: str
        def __init__(self, name: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    FIT_REPORT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TENSOR_COUNT_FIELD_NUMBER: _ClassVar[int]
    TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    UNSUPPORTED_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    fit_report: _view_pb2.FitReport
    format: str
    metadata: _containers.ScalarMap[str, str]
    next_page_token: str
    resolved_model: str
    tensor_count: int
    tensors: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorInfo]
    total_bytes: int
    unsupported: _containers.RepeatedCompositeFieldContainer[GetManifestResponse.Unsupported]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, tensors: _Optional[_Iterable[_Union[_tensor_pb2.TensorInfo, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., fingerprint: _Optional[str] = ..., format: _Optional[str] = ..., tensor_count: _Optional[int] = ..., total_bytes: _Optional[int] = ..., metadata: _Optional[_Mapping[str, str]] = ..., unsupported: _Optional[_Iterable[_Union[GetManifestResponse.Unsupported, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ..., resolved_model: _Optional[str] = ..., fit_report: _Optional[_Union[_view_pb2.FitReport, _Mapping]] = ...) -> None: ...

class GetPortsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetPortsResponse(_message.Message):
    __slots__ = ["grpc_port", "http_port"]
    GRPC_PORT_FIELD_NUMBER: _ClassVar[int]
    HTTP_PORT_FIELD_NUMBER: _ClassVar[int]
    grpc_port: int
    http_port: int
    def __init__(self, grpc_port: _Optional[int] = ..., http_port: _Optional[int] = ...) -> None: ...

class GetTreeRequest(_message.Message):
    __slots__ = ["model", "page_size", "page_token", "view"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    model: str
    page_size: int
    page_token: str
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class GetTreeResponse(_message.Message):
    __slots__ = ["fingerprint", "next_page_token", "nodes", "resolved_model"]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    next_page_token: str
    nodes: _containers.RepeatedCompositeFieldContainer[_tree_pb2.TreeNode]
    resolved_model: str
    def __init__(self, nodes: _Optional[_Iterable[_Union[_tree_pb2.TreeNode, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ...) -> None: ...

class ListFilesRequest(_message.Message):
    __slots__ = ["max_shard_bytes", "model", "page_size", "page_token", "view"]
    MAX_SHARD_BYTES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    max_shard_bytes: int
    model: str
    page_size: int
    page_token: str
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., max_shard_bytes: _Optional[int] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListFilesResponse(_message.Message):
    __slots__ = ["bucket_address", "commit", "files", "fingerprint", "next_page_token", "resolved_model", "warnings"]
    class File(_message.Message):
        __slots__ = ["etag", "path", "size_bytes"]
        ETAG_FIELD_NUMBER: _ClassVar[int]
        PATH_FIELD_NUMBER: _ClassVar[int]
        SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
        etag: str
        path: str
        size_bytes: int
        def __init__(self, path: _Optional[str] = ..., size_bytes: _Optional[int] = ..., etag: _Optional[str] = ...) -> None: ...
    BUCKET_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    bucket_address: str
    commit: str
    files: _containers.RepeatedCompositeFieldContainer[ListFilesResponse.File]
    fingerprint: str
    next_page_token: str
    resolved_model: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, files: _Optional[_Iterable[_Union[ListFilesResponse.File, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ..., commit: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., bucket_address: _Optional[str] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ["page_size", "page_token", "prefix", "published_only"]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_ONLY_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    prefix: str
    published_only: bool
    def __init__(self, prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., published_only: bool = ...) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ["models", "next_page_token", "unfinished_uploads"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Entry(_message.Message):
        __slots__ = ["kind", "model", "size_bytes"]
        KIND_FIELD_NUMBER: _ClassVar[int]
        MODEL_FIELD_NUMBER: _ClassVar[int]
        SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
        kind: ListModelsResponse.Kind
        model: str
        size_bytes: int
        def __init__(self, model: _Optional[str] = ..., kind: _Optional[_Union[ListModelsResponse.Kind, str]] = ..., size_bytes: _Optional[int] = ...) -> None: ...
    KIND_BUNDLE: ListModelsResponse.Kind
    KIND_FILE: ListModelsResponse.Kind
    KIND_PUBLISHED: ListModelsResponse.Kind
    KIND_UNFINISHED: ListModelsResponse.Kind
    KIND_UNSPECIFIED: ListModelsResponse.Kind
    KIND_UPLOAD: ListModelsResponse.Kind
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_UPLOADS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ListModelsResponse.Entry]
    next_page_token: str
    unfinished_uploads: _containers.RepeatedCompositeFieldContainer[ListModelsResponse.Entry]
    def __init__(self, models: _Optional[_Iterable[_Union[ListModelsResponse.Entry, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., unfinished_uploads: _Optional[_Iterable[_Union[ListModelsResponse.Entry, _Mapping]]] = ...) -> None: ...

class PrefetchModelRequest(_message.Message):
    __slots__ = ["model", "view"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    model: str
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ...) -> None: ...

class PrefetchModelResponse(_message.Message):
    __slots__ = ["done_bytes", "fingerprint", "resolved_model", "total_bytes"]
    DONE_BYTES_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    TOTAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    done_bytes: int
    fingerprint: str
    resolved_model: str
    total_bytes: int
    def __init__(self, done_bytes: _Optional[int] = ..., total_bytes: _Optional[int] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ...) -> None: ...

class QueryUploadRequest(_message.Message):
    __slots__ = ["upload_id"]
    UPLOAD_ID_FIELD_NUMBER: _ClassVar[int]
    upload_id: str
    def __init__(self, upload_id: _Optional[str] = ...) -> None: ...

class QueryUploadResponse(_message.Message):
    __slots__ = ["committed_bytes"]
    COMMITTED_BYTES_FIELD_NUMBER: _ClassVar[int]
    committed_bytes: int
    def __init__(self, committed_bytes: _Optional[int] = ...) -> None: ...

class ReadTensorsRequest(_message.Message):
    __slots__ = ["checksums", "fingerprint", "max_message_bytes", "model", "resume_from", "skip_aliases", "tensors", "view"]
    class Position(_message.Message):
        __slots__ = ["name", "offset"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        name: str
        offset: int
        def __init__(self, name: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...
    class Range(_message.Message):
        __slots__ = ["length", "name", "offset"]
        LENGTH_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        length: int
        name: str
        offset: int
        def __init__(self, name: _Optional[str] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ...) -> None: ...
    CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    RESUME_FROM_FIELD_NUMBER: _ClassVar[int]
    SKIP_ALIASES_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    checksums: bool
    fingerprint: str
    max_message_bytes: int
    model: str
    resume_from: ReadTensorsRequest.Position
    skip_aliases: bool
    tensors: _containers.RepeatedCompositeFieldContainer[ReadTensorsRequest.Range]
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., tensors: _Optional[_Iterable[_Union[ReadTensorsRequest.Range, _Mapping]]] = ..., fingerprint: _Optional[str] = ..., max_message_bytes: _Optional[int] = ..., checksums: bool = ..., resume_from: _Optional[_Union[ReadTensorsRequest.Position, _Mapping]] = ..., skip_aliases: bool = ...) -> None: ...

class ReadTensorsResponse(_message.Message):
    __slots__ = ["chunks", "fingerprint", "resolved_model", "warnings"]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.TensorChunk]
    fingerprint: str
    resolved_model: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, chunks: _Optional[_Iterable[_Union[_tensor_pb2.TensorChunk, _Mapping]]] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class ShareTensorsRequest(_message.Message):
    __slots__ = ["fingerprint", "model", "view"]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    model: str
    view: _view_pb2.View
    def __init__(self, model: _Optional[str] = ..., view: _Optional[_Union[_view_pb2.View, _Mapping]] = ..., fingerprint: _Optional[str] = ...) -> None: ...

class ShareTensorsResponse(_message.Message):
    __slots__ = ["fingerprint", "index_offset", "resolved_model", "size_bytes", "socket_path", "ticket", "warnings"]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    INDEX_OFFSET_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SOCKET_PATH_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    index_offset: int
    resolved_model: str
    size_bytes: int
    socket_path: str
    ticket: bytes
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, socket_path: _Optional[str] = ..., ticket: _Optional[bytes] = ..., size_bytes: _Optional[int] = ..., index_offset: _Optional[int] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class SharedTensorIndex(_message.Message):
    __slots__ = ["tensors"]
    class Entry(_message.Message):
        __slots__ = ["info", "offset"]
        INFO_FIELD_NUMBER: _ClassVar[int]
        OFFSET_FIELD_NUMBER: _ClassVar[int]
        info: _tensor_pb2.TensorInfo
        offset: int
        def __init__(self, info: _Optional[_Union[_tensor_pb2.TensorInfo, _Mapping]] = ..., offset: _Optional[int] = ...) -> None: ...
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    tensors: _containers.RepeatedCompositeFieldContainer[SharedTensorIndex.Entry]
    def __init__(self, tensors: _Optional[_Iterable[_Union[SharedTensorIndex.Entry, _Mapping]]] = ...) -> None: ...

class UploadFileRequest(_message.Message):
    __slots__ = ["data", "offset", "sha256", "size_bytes", "upload_id"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_ID_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    offset: int
    sha256: str
    size_bytes: int
    upload_id: str
    def __init__(self, upload_id: _Optional[str] = ..., offset: _Optional[int] = ..., sha256: _Optional[str] = ..., size_bytes: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class UploadFileResponse(_message.Message):
    __slots__ = ["crc32c", "model", "size_bytes"]
    CRC32C_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    crc32c: int
    model: str
    size_bytes: int
    def __init__(self, model: _Optional[str] = ..., size_bytes: _Optional[int] = ..., crc32c: _Optional[int] = ...) -> None: ...

class ExportFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
