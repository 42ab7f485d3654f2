#ifndef LOADSTONE_CORE_GRAPH_IR_TYPE_H_
#define LOADSTONE_CORE_GRAPH_IR_TYPE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/tensor/data_type.h"
#include "core/tensor/shape.h"

namespace loadstone::graph {

// One extent: a number, a symbol or unknown. A symbol has one value across a
// model. Cheap to copy.
class Dim {
 public:
  Dim() = default;
  // Unknown if `number` is negative.
  explicit Dim(int64_t number) : number_(number < 0 ? -1 : number) {}
  // Unknown if `name` is empty.
  static Dim Symbol(absl::string_view name);

  bool is_number() const { return number_ >= 0; }
  bool is_symbol() const { return symbol_ != nullptr; }
  bool is_unknown() const { return !is_number() && !is_symbol(); }
  // -1 unless is_number().
  int64_t number() const { return number_; }
  // Empty unless is_symbol().
  absl::string_view symbol() const {
    return symbol_ ? absl::string_view(*symbol_) : absl::string_view();
  }

  // Compares what is known, so two unknown extents are equal.
  bool operator==(const Dim& other) const {
    return number_ == other.number_ && symbol() == other.symbol();
  }

 private:
  int64_t number_ = -1;
  std::shared_ptr<const std::string> symbol_;
};

using Dims = std::vector<Dim>;

Dims ToDims(absl::Span<const int64_t> shape);

// What is known of a value. Each part may be unknown on its own.
struct Type {
  enum class Kind { kUnknown, kTensor, kSparse, kSequence, kOptional, kMap };

  static Type Tensor(DataType dtype, std::optional<Dims> dims = std::nullopt);
  static Type Sequence(Type element);
  static Type Optional(Type element);
  static Type Map(DataType key, Type element);

  bool is_tensor() const { return kind == Kind::kTensor; }
  // -1 if unknown, and 0 for a scalar.
  int rank() const { return dims ? static_cast<int>(dims->size()) : -1; }
  // The extents, if all are numbers.
  std::optional<Shape> StaticShape() const;

  bool operator==(const Type& other) const;

  Kind kind = Kind::kUnknown;
  // Of a tensor's elements or a map's keys. Unspecified if unknown.
  DataType dtype = DATA_TYPE_UNSPECIFIED;
  // Of a tensor. Absent if the rank is unknown.
  std::optional<Dims> dims;
  // What a sequence, optional or map holds. Set for exactly those kinds.
  std::shared_ptr<const Type> element;
};

// "F32[batch, 3, ?]", "I64[]", "F32[...]" or "sequence<F32[2]>". Symbols are
// made printable.
std::string TypeText(const Type& type);

// Between ONNX's TensorProto.DataType numbers, which attributes such as Cast's
// `to` hold, and ours. Unspecified, or 0, where there is no counterpart.
DataType FromOnnxType(int64_t number);
int ToOnnxType(DataType dtype);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_TYPE_H_
