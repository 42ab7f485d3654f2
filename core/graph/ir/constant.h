#ifndef LOADSTONE_CORE_GRAPH_IR_CONSTANT_H_
#define LOADSTONE_CORE_GRAPH_IR_CONSTANT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "core/graph/ir/type.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::graph {

// A tensor that is known before the model runs. Immutable and cheap to copy.
class Constant {
 public:
  explicit Constant(LazyTensor tensor) : tensor_(std::move(tensor)) {}
  // `strings` has an entry for each element of `shape`, of any bytes.
  Constant(std::vector<std::string> strings, Shape shape);

  // Vectors and scalars of I64 and F32.
  static Constant Ints(absl::Span<const int64_t> values);
  static Constant Floats(absl::Span<const float> values);
  static Constant Int(int64_t value);
  static Constant Float(float value);

  DataType dtype() const;
  const Shape& shape() const;
  Type type() const { return Type::Tensor(dtype(), ToDims(shape())); }

  bool is_strings() const { return strings_ != nullptr; }
  // Only if !is_strings().
  const LazyTensor& tensor() const { return *tensor_; }
  // Only if is_strings().
  const std::vector<std::string>& strings() const { return strings_->items; }

 private:
  struct Strings {
    std::vector<std::string> items;
    Shape shape;
  };

  std::optional<LazyTensor> tensor_;
  std::shared_ptr<const Strings> strings_;
};

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_CONSTANT_H_
