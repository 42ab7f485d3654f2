#ifndef LOADSTONE_CORE_FORMATS_ONNX_WIRE_FIELDS_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WIRE_FIELDS_H_

// The numbers of the fields of onnx.proto that we read or write, by message.

#include <array>

namespace loadstone::onnx {

enum class WireType { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

struct ModelField {
  enum {
    kIrVersion = 1,
    kProducerName = 2,
    kProducerVersion = 3,
    kDomain = 4,
    kModelVersion = 5,
    kDocString = 6,
    kGraph = 7,
    kOpsetImport = 8,
    kMetadata = 14,
    kTrainingInfo = 20,
    kFunction = 25
  };
};

struct OpsetField {
  enum { kDomain = 1, kVersion = 2 };
};

struct EntryField {
  enum { kKey = 1, kValue = 2 };
};

struct GraphField {
  enum {
    kNode = 1,
    kName = 2,
    kInitializer = 5,
    kInput = 11,
    kOutput = 12,
    kValueInfo = 13,
    kSparseInitializer = 15
  };
};

struct FunctionField {
  enum {
    kName = 1,
    kInput = 4,
    kOutput = 5,
    kAttribute = 6,
    kNode = 7,
    kOpsetImport = 9,
    kDomain = 10,
    kAttributeDefault = 11,
    kOverload = 13
  };
};

struct NodeField {
  enum {
    kInput = 1,
    kOutput = 2,
    kName = 3,
    kOpType = 4,
    kAttribute = 5,
    kDomain = 7,
    kOverload = 8,
    kMetadata = 9
  };
};

struct AttributeField {
  enum {
    kName = 1,
    kFloat = 2,
    kInt = 3,
    kString = 4,
    kTensor = 5,
    kGraph = 6,
    kFloats = 7,
    kInts = 8,
    kStrings = 9,
    kTensors = 10,
    kGraphs = 11,
    kTypeProto = 14,
    kTypeProtos = 15,
    kType = 20,
    kReference = 21,
    kSparseTensor = 22,
    kSparseTensors = 23
  };
};

// The field that holds an attribute's value, indexed by its AttributeType.
inline constexpr std::array<int, 15> kFieldOfAttributeType = {
    0,
    AttributeField::kFloat,
    AttributeField::kInt,
    AttributeField::kString,
    AttributeField::kTensor,
    AttributeField::kGraph,
    AttributeField::kFloats,
    AttributeField::kInts,
    AttributeField::kStrings,
    AttributeField::kTensors,
    AttributeField::kGraphs,
    AttributeField::kSparseTensor,
    AttributeField::kSparseTensors,
    AttributeField::kTypeProto,
    AttributeField::kTypeProtos,
};

struct TensorField {
  enum {
    kDims = 1,
    kDataType = 2,
    kSegment = 3,
    kFloatData = 4,
    kInt32Data = 5,
    kStringData = 6,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation = 14
  };
};

// TensorProto.DataLocation.EXTERNAL.
inline constexpr int kExternalLocation = 1;

struct SparseField {
  enum { kValues = 1, kIndices = 2, kDims = 3 };
};

struct ValueInfoField {
  enum { kName = 1, kType = 2 };
};

struct TypeField {
  enum {
    kTensor = 1,
    kSequence = 4,
    kMap = 5,
    kSparseTensor = 8,
    kOptional = 9
  };
};

// Of a tensor's or sparse tensor's type.
struct TensorTypeField {
  enum { kElementType = 1, kShape = 2 };
};

// Of a sequence's or optional's type.
struct ContainerField {
  enum { kElement = 1 };
};

struct MapField {
  enum { kKeyType = 1, kValueType = 2 };
};

struct ShapeField {
  enum { kDim = 1 };
};

struct DimField {
  enum { kNumber = 1, kSymbol = 2 };
};

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WIRE_FIELDS_H_
