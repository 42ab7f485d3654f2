#include "core/graph/infer/facts/elements.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/tensor/fill.h"

namespace loadstone::graph::ops {
namespace {

bool Fits(int64_t number, DataType dtype) {
  const int bits = dtype == DATA_TYPE_BOOL ? 1 : BitWidth(dtype);
  if (KindOf(dtype) == TypeKind::kSigned) {
    const int64_t sign = number >> (bits - 1);
    return sign == 0 || sign == -1;
  }
  return number >= 0 && (bits == 64 || number >> bits == 0);
}

Element FromBits(uint64_t bits, DataType dtype) {
  if (dtype == DATA_TYPE_F64) return {.real = std::bit_cast<double>(bits)};
  if (dtype == DATA_TYPE_F32) {
    return {.real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
  }
  if (dtype == DATA_TYPE_BOOL) return {bits != 0 ? 1 : 0};
  if (KindOf(dtype) == TypeKind::kSigned) {
    const int spare = 64 - BitWidth(dtype);
    return {static_cast<int64_t>(bits << spare) >> spare};
  }
  return Narrow({static_cast<int64_t>(bits)}, dtype);
}

uint64_t ToBits(const Element& element, DataType dtype) {
  if (dtype == DATA_TYPE_F64) return std::bit_cast<uint64_t>(*element.real);
  if (dtype == DATA_TYPE_F32) {
    return std::bit_cast<uint32_t>(static_cast<float>(*element.real));
  }
  return static_cast<uint64_t>(*element.integer.number());
}

}  // namespace

bool IsIntegral(DataType dtype) {
  return dtype == DATA_TYPE_BOOL || (IsInteger(dtype) && BitWidth(dtype) >= 8);
}

bool IsComputable(DataType dtype) {
  return IsIntegral(dtype) || (IsFloat(dtype) && BitWidth(dtype) >= 16);
}

Element Narrow(Element element, DataType dtype) {
  if (IsFloat(dtype)) {
    if (!element.real || std::isnan(*element.real)) return {};
    if (dtype == DATA_TYPE_F64) return {.real = element.real};
    return {.real = static_cast<float>(*element.real)};
  }
  if (const auto number = element.integer.number()) {
    return Fits(*number, dtype) ? Element{*number} : Element{};
  }
  // A symbolic extent is assumed to fit I32: a model that casts extents to I32
  // already relies on that.
  const bool holds_extents = dtype == DATA_TYPE_I64 || dtype == DATA_TYPE_I32;
  if (!holds_extents || !element.integer.known()) return {};
  return {std::move(element.integer)};
}

absl::StatusOr<Elements> Decode(const LazyTensor& tensor,
                                const Context& context) {
  if (IsHalf(tensor.dtype())) {
    ASSIGN_OR_RETURN(const LazyTensor widened, tensor.Cast(DATA_TYPE_F32));
    return Decode(widened, context);
  }
  ASSIGN_OR_RETURN(const std::string bytes, FillString(tensor, context));
  const size_t width = BitWidth(tensor.dtype()) / 8;
  Elements elements;
  elements.reserve(tensor.element_count());
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint64_t bits = 0;
    std::memcpy(&bits, &bytes[at], width);
    elements.push_back(FromBits(bits, tensor.dtype()));
  }
  return elements;
}

bool IsComplete(const Elements& elements) {
  return absl::c_all_of(elements, [](const Element& element) {
    return element.real || element.integer.number();
  });
}

absl::StatusOr<LazyTensor> Encode(const Elements& elements, DataType dtype,
                                  Shape shape, const Context& context) {
  if (IsHalf(dtype)) {
    ASSIGN_OR_RETURN(const LazyTensor wide, Encode(elements, DATA_TYPE_F32,
                                                   std::move(shape), context));
    ASSIGN_OR_RETURN(const LazyTensor rounded, wide.Cast(dtype));
    return Materialize(rounded, context);
  }
  const size_t width = BitWidth(dtype) / 8;
  std::string bytes(elements.size() * width, '\0');
  for (size_t i = 0; i < elements.size(); ++i) {
    const uint64_t bits = ToBits(elements[i], dtype);
    std::memcpy(&bytes[i * width], &bits, width);
  }
  return LazyTensor::FromBytes(std::move(bytes), dtype, std::move(shape));
}

absl::StatusOr<LazyTensor> Materialize(const LazyTensor& tensor,
                                       const Context& context) {
  ASSIGN_OR_RETURN(std::string bytes, FillString(tensor, context));
  return LazyTensor::FromBytes(std::move(bytes), tensor.dtype(),
                               tensor.shape());
}

}  // namespace loadstone::graph::ops
