#include "core/graph/ir/constant.h"

#include <iterator>

namespace loadstone::graph {
namespace {

template <typename T>
Constant FromElements(absl::Span<const T> values, DataType dtype, Shape shape) {
  std::string bytes(reinterpret_cast<const char*>(values.data()),
                    values.size() * sizeof(T));
  return Constant(
      *LazyTensor::FromBytes(std::move(bytes), dtype, std::move(shape)));
}

}  // namespace

Constant::Constant(std::vector<std::string> strings, Shape shape)
    : strings_(std::make_shared<const Strings>(
          Strings{std::move(strings), std::move(shape)})) {}

Constant Constant::Ints(absl::Span<const int64_t> values) {
  return FromElements(values, DATA_TYPE_I64, {std::ssize(values)});
}

Constant Constant::Floats(absl::Span<const float> values) {
  return FromElements(values, DATA_TYPE_F32, {std::ssize(values)});
}

Constant Constant::Int(int64_t value) {
  return FromElements<int64_t>({value}, DATA_TYPE_I64, {});
}

Constant Constant::Float(float value) {
  return FromElements<float>({value}, DATA_TYPE_F32, {});
}

DataType Constant::dtype() const {
  return is_strings() ? DATA_TYPE_STRING : tensor_->dtype();
}

const Shape& Constant::shape() const {
  return is_strings() ? strings_->shape : tensor_->shape();
}

}  // namespace loadstone::graph
