#include "core/tensor/shape.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_join.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"

namespace loadstone {

absl::StatusOr<int64_t> ElementCount(absl::Span<const int64_t> shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 55;
  int64_t product = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) {
      return Error(reason::kFileMalformed, "the shape ", ShapeText(shape),
                   " has a negative extent");
    }
    empty |= extent == 0;
    if (__builtin_mul_overflow(product, std::max<int64_t>(extent, 1),
                               &product) ||
        product > kMaxElements) {
      return Error(reason::kFileMalformed, "the size of the shape ",
                   ShapeText(shape), " overflows");
    }
  }
  return empty ? 0 : product;
}

absl::StatusOr<uint64_t> ByteSize(DataType type,
                                  absl::Span<const int64_t> shape) {
  if (BitWidth(type) == 0) {
    return Error(reason::kFileMalformed, "the type ", DataTypeName(type),
                 " has no fixed size");
  }
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(shape));
  return CeilDivide(count * BitWidth(type), 8);
}

std::string ShapeText(absl::Span<const int64_t> shape) {
  constexpr size_t kMostShown = 16;
  return absl::StrCat("[", absl::StrJoin(shape.subspan(0, kMostShown), ", "),
                      shape.size() > kMostShown ? ", ...]" : "]");
}

}  // namespace loadstone
