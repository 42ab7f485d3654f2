# mypy: ignore-errors
from loadstone.v1 import tensor_pb2 as _tensor_pb2
from loadstone.v1 import view_pb2 as _view_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetGraphRequest(_message.Message):
    __slots__ = ["model", "options"]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    model: str
    options: _view_pb2.GraphOptions
    def __init__(self, model: _Optional[str] = ..., options: _Optional[_Union[_view_pb2.GraphOptions, _Mapping]] = ...) -> None: ...

class GetGraphResponse(_message.Message):
    __slots__ = ["fingerprint", "fragment", "graph", "problems", "resolved_model"]
    class Fragment(_message.Message):
        __slots__ = ["data", "last"]
        DATA_FIELD_NUMBER: _ClassVar[int]
        LAST_FIELD_NUMBER: _ClassVar[int]
        data: bytes
        last: bool
        def __init__(self, data: _Optional[bytes] = ..., last: bool = ...) -> None: ...
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    FRAGMENT_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_MODEL_FIELD_NUMBER: _ClassVar[int]
    fingerprint: str
    fragment: GetGraphResponse.Fragment
    graph: Graph
    problems: _containers.RepeatedScalarFieldContainer[str]
    resolved_model: str
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ..., fingerprint: _Optional[str] = ..., resolved_model: _Optional[str] = ..., fragment: _Optional[_Union[GetGraphResponse.Fragment, _Mapping]] = ..., problems: _Optional[_Iterable[str]] = ...) -> None: ...

class Graph(_message.Message):
    __slots__ = ["constants", "inputs", "name", "nodes", "outputs", "passes", "producer_name", "producer_version", "source_opsets", "subgraphs", "unknown_operators", "unused_inputs", "warnings"]
    class Opset(_message.Message):
        __slots__ = ["domain", "version"]
        DOMAIN_FIELD_NUMBER: _ClassVar[int]
        VERSION_FIELD_NUMBER: _ClassVar[int]
        domain: str
        version: int
        def __init__(self, domain: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...
    class Output(_message.Message):
        __slots__ = ["original_name", "type", "value"]
        ORIGINAL_NAME_FIELD_NUMBER: _ClassVar[int]
        TYPE_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        original_name: str
        type: ValueType
        value: str
        def __init__(self, original_name: _Optional[str] = ..., value: _Optional[str] = ..., type: _Optional[_Union[ValueType, _Mapping]] = ...) -> None: ...
    class UnknownOperator(_message.Message):
        __slots__ = ["count", "domain", "op_type"]
        COUNT_FIELD_NUMBER: _ClassVar[int]
        DOMAIN_FIELD_NUMBER: _ClassVar[int]
        OP_TYPE_FIELD_NUMBER: _ClassVar[int]
        count: int
        domain: str
        op_type: str
        def __init__(self, domain: _Optional[str] = ..., op_type: _Optional[str] = ..., count: _Optional[int] = ...) -> None: ...
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_NAME_FIELD_NUMBER: _ClassVar[int]
    PRODUCER_VERSION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_OPSETS_FIELD_NUMBER: _ClassVar[int]
    SUBGRAPHS_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_OPERATORS_FIELD_NUMBER: _ClassVar[int]
    UNUSED_INPUTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    constants: _containers.RepeatedCompositeFieldContainer[GraphConstant]
    inputs: _containers.RepeatedCompositeFieldContainer[GraphValue]
    name: str
    nodes: _containers.RepeatedCompositeFieldContainer[GraphNode]
    outputs: _containers.RepeatedCompositeFieldContainer[Graph.Output]
    passes: _containers.RepeatedCompositeFieldContainer[GraphPass]
    producer_name: str
    producer_version: str
    source_opsets: _containers.RepeatedCompositeFieldContainer[Graph.Opset]
    subgraphs: _containers.RepeatedCompositeFieldContainer[Subgraph]
    unknown_operators: _containers.RepeatedCompositeFieldContainer[Graph.UnknownOperator]
    unused_inputs: _containers.RepeatedCompositeFieldContainer[GraphValue]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., producer_name: _Optional[str] = ..., producer_version: _Optional[str] = ..., source_opsets: _Optional[_Iterable[_Union[Graph.Opset, _Mapping]]] = ..., inputs: _Optional[_Iterable[_Union[GraphValue, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Graph.Output, _Mapping]]] = ..., constants: _Optional[_Iterable[_Union[GraphConstant, _Mapping]]] = ..., nodes: _Optional[_Iterable[_Union[GraphNode, _Mapping]]] = ..., subgraphs: _Optional[_Iterable[_Union[Subgraph, _Mapping]]] = ..., passes: _Optional[_Iterable[_Union[GraphPass, _Mapping]]] = ..., unused_inputs: _Optional[_Iterable[_Union[GraphValue, _Mapping]]] = ..., unknown_operators: _Optional[_Iterable[_Union[Graph.UnknownOperator, _Mapping]]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class GraphAttribute(_message.Message):
    __slots__ = ["byte_strings", "bytes_value", "float_value", "floats", "int_value", "ints", "name", "string_value", "strings", "subgraph", "subgraphs", "tensor", "tensors", "type", "types"]
    class ByteStrings(_message.Message):
        __slots__ = ["values"]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedScalarFieldContainer[bytes]
        def __init__(self, values: _Optional[_Iterable[bytes]] = ...) -> None: ...
    class Floats(_message.Message):
        __slots__ = ["values"]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...
    class Ints(_message.Message):
        __slots__ = ["values"]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, values: _Optional[_Iterable[int]] = ...) -> None: ...
    class Strings(_message.Message):
        __slots__ = ["values"]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedScalarFieldContainer[str]
        def __init__(self, values: _Optional[_Iterable[str]] = ...) -> None: ...
    class Subgraphs(_message.Message):
        __slots__ = ["values"]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, values: _Optional[_Iterable[int]] = ...) -> None: ...
    class Types(_message.Message):
        __slots__ = ["values"]
        VALUES_FIELD_NUMBER: _ClassVar[int]
        values: _containers.RepeatedCompositeFieldContainer[ValueType]
        def __init__(self, values: _Optional[_Iterable[_Union[ValueType, _Mapping]]] = ...) -> None: ...
    BYTES_VALUE_FIELD_NUMBER: _ClassVar[int]
    BYTE_STRINGS_FIELD_NUMBER: _ClassVar[int]
    FLOATS_FIELD_NUMBER: _ClassVar[int]
    FLOAT_VALUE_FIELD_NUMBER: _ClassVar[int]
    INTS_FIELD_NUMBER: _ClassVar[int]
    INT_VALUE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    STRING_VALUE_FIELD_NUMBER: _ClassVar[int]
    SUBGRAPHS_FIELD_NUMBER: _ClassVar[int]
    SUBGRAPH_FIELD_NUMBER: _ClassVar[int]
    TENSORS_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    byte_strings: GraphAttribute.ByteStrings
    bytes_value: bytes
    float_value: float
    floats: GraphAttribute.Floats
    int_value: int
    ints: GraphAttribute.Ints
    name: str
    string_value: str
    strings: GraphAttribute.Strings
    subgraph: int
    subgraphs: GraphAttribute.Subgraphs
    tensor: str
    tensors: GraphAttribute.Strings
    type: ValueType
    types: GraphAttribute.Types
    def __init__(self, name: _Optional[str] = ..., int_value: _Optional[int] = ..., float_value: _Optional[float] = ..., string_value: _Optional[str] = ..., bytes_value: _Optional[bytes] = ..., tensor: _Optional[str] = ..., subgraph: _Optional[int] = ..., type: _Optional[_Union[ValueType, _Mapping]] = ..., ints: _Optional[_Union[GraphAttribute.Ints, _Mapping]] = ..., floats: _Optional[_Union[GraphAttribute.Floats, _Mapping]] = ..., strings: _Optional[_Union[GraphAttribute.Strings, _Mapping]] = ..., byte_strings: _Optional[_Union[GraphAttribute.ByteStrings, _Mapping]] = ..., tensors: _Optional[_Union[GraphAttribute.Strings, _Mapping]] = ..., subgraphs: _Optional[_Union[GraphAttribute.Subgraphs, _Mapping]] = ..., types: _Optional[_Union[GraphAttribute.Types, _Mapping]] = ...) -> None: ...

class GraphConstant(_message.Message):
    __slots__ = ["dtype", "floats", "ints", "name", "original_name", "scalar", "shape", "size_bytes", "strings"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FLOATS_FIELD_NUMBER: _ClassVar[int]
    INTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_NAME_FIELD_NUMBER: _ClassVar[int]
    SCALAR_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    dtype: _tensor_pb2.DataType
    floats: _containers.RepeatedScalarFieldContainer[float]
    ints: _containers.RepeatedScalarFieldContainer[int]
    name: str
    original_name: str
    scalar: bool
    shape: _containers.RepeatedScalarFieldContainer[int]
    size_bytes: int
    strings: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, name: _Optional[str] = ..., original_name: _Optional[str] = ..., dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., scalar: bool = ..., size_bytes: _Optional[int] = ..., ints: _Optional[_Iterable[int]] = ..., floats: _Optional[_Iterable[float]] = ..., strings: _Optional[_Iterable[bytes]] = ...) -> None: ...

class GraphNode(_message.Message):
    __slots__ = ["attributes", "domain", "inputs", "kind", "name", "op_type", "opset", "original_name", "outputs", "subgraph", "unknown"]
    class Input(_message.Message):
        __slots__ = ["constant", "scalar", "value"]
        CONSTANT_FIELD_NUMBER: _ClassVar[int]
        SCALAR_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        constant: bool
        scalar: bool
        value: str
        def __init__(self, value: _Optional[str] = ..., constant: bool = ..., scalar: bool = ...) -> None: ...
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPSET_FIELD_NUMBER: _ClassVar[int]
    OP_TYPE_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_NAME_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SUBGRAPH_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    attributes: _containers.RepeatedCompositeFieldContainer[GraphAttribute]
    domain: str
    inputs: _containers.RepeatedCompositeFieldContainer[GraphNode.Input]
    kind: str
    name: str
    op_type: str
    opset: int
    original_name: str
    outputs: _containers.RepeatedCompositeFieldContainer[GraphValue]
    subgraph: int
    unknown: bool
    def __init__(self, name: _Optional[str] = ..., original_name: _Optional[str] = ..., kind: _Optional[str] = ..., op_type: _Optional[str] = ..., domain: _Optional[str] = ..., opset: _Optional[int] = ..., unknown: bool = ..., inputs: _Optional[_Iterable[_Union[GraphNode.Input, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[GraphValue, _Mapping]]] = ..., attributes: _Optional[_Iterable[_Union[GraphAttribute, _Mapping]]] = ..., subgraph: _Optional[int] = ...) -> None: ...

class GraphPass(_message.Message):
    __slots__ = ["change_count", "changes", "disabled", "name"]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    CHANGE_COUNT_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    change_count: int
    changes: _containers.RepeatedScalarFieldContainer[str]
    disabled: bool
    name: str
    def __init__(self, name: _Optional[str] = ..., disabled: bool = ..., change_count: _Optional[int] = ..., changes: _Optional[_Iterable[str]] = ...) -> None: ...

class GraphValue(_message.Message):
    __slots__ = ["name", "original_name", "type"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    original_name: str
    type: ValueType
    def __init__(self, name: _Optional[str] = ..., original_name: _Optional[str] = ..., type: _Optional[_Union[ValueType, _Mapping]] = ...) -> None: ...

class Subgraph(_message.Message):
    __slots__ = ["captures", "id", "inputs", "name", "outputs"]
    CAPTURES_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    captures: _containers.RepeatedScalarFieldContainer[str]
    id: int
    inputs: _containers.RepeatedCompositeFieldContainer[GraphValue]
    name: str
    outputs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[int] = ..., name: _Optional[str] = ..., inputs: _Optional[_Iterable[_Union[GraphValue, _Mapping]]] = ..., outputs: _Optional[_Iterable[str]] = ..., captures: _Optional[_Iterable[str]] = ...) -> None: ...

class ValueType(_message.Message):
    __slots__ = ["map", "optional", "sequence", "sparse_tensor", "tensor"]
    class Dimension(_message.Message):
        __slots__ = ["size", "symbol"]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        SYMBOL_FIELD_NUMBER: _ClassVar[int]
        size: int
        symbol: str
        def __init__(self, size: _Optional[int] = ..., symbol: _Optional[str] = ...) -> None: ...
    class Map(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: _tensor_pb2.DataType
        value: ValueType
        def __init__(self, key: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., value: _Optional[_Union[ValueType, _Mapping]] = ...) -> None: ...
    class Shape(_message.Message):
        __slots__ = ["dimensions"]
        DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
        dimensions: _containers.RepeatedCompositeFieldContainer[ValueType.Dimension]
        def __init__(self, dimensions: _Optional[_Iterable[_Union[ValueType.Dimension, _Mapping]]] = ...) -> None: ...
    class Tensor(_message.Message):
        __slots__ = ["dtype", "shape"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        dtype: _tensor_pb2.DataType
        shape: ValueType.Shape
        def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DataType, str]] = ..., shape: _Optional[_Union[ValueType.Shape, _Mapping]] = ...) -> None: ...
    MAP_FIELD_NUMBER: _ClassVar[int]
    OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SPARSE_TENSOR_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    map: ValueType.Map
    optional: ValueType
    sequence: ValueType
    sparse_tensor: ValueType.Tensor
    tensor: ValueType.Tensor
    def __init__(self, tensor: _Optional[_Union[ValueType.Tensor, _Mapping]] = ..., sparse_tensor: _Optional[_Union[ValueType.Tensor, _Mapping]] = ..., sequence: _Optional[_Union[ValueType, _Mapping]] = ..., optional: _Optional[_Union[ValueType, _Mapping]] = ..., map: _Optional[_Union[ValueType.Map, _Mapping]] = ...) -> None: ...
