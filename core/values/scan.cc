#include "core/values/scan.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/conversion.h"
#include "core/tensor/kernels/bit_operations.h"

namespace loadstone::values {
namespace {

// As doubles, a chunk fits the second-level cache. A multiple of 8, so that a
// chunk of any type ends on a byte.
constexpr uint64_t kChunkElements = 32'768;

}  // namespace

void ChunkReader::Start(const LazyTensor& tensor, absl::string_view name) {
  tensor_ = tensor;
  name_ = std::string(name);
  offset_ = 0;
  elements_left_ = tensor.element_count();
}

absl::Status ChunkReader::Next() {
  const int bits = BitWidth(dtype());
  element_count_ = std::min(elements_left_, kChunkElements);
  bytes_.resize((element_count_ * bits + 7) / 8);
  const absl::Status filled = filler_.Fill(
      *tensor_, offset_, tensor_->size_bytes(), absl::MakeSpan(bytes_));
  if (!filled.ok()) return Annotate(filled, "tensor " + Quote(name_));
  offset_ += bytes_.size();
  elements_left_ -= element_count_;
  if (bits < 8) {
    unpacked_.resize(element_count_);
    kernels::UnpackBits(bits, bytes_.data(), 0, unpacked_.data(),
                        element_count_);
  }
  return scan_.Advance(bytes_.size());
}

absl::string_view ChunkReader::elements() const {
  return BitWidth(dtype()) < 8 ? unpacked_ : bytes_;
}

absl::StatusOr<absl::Span<const double>> ChunkReader::Doubles() {
  const bool complex = KindOf(dtype()) == TypeKind::kComplex;
  const DataType wide = complex ? DATA_TYPE_C128 : DATA_TYPE_F64;
  doubles_.resize(element_count_ * (complex ? 2 : 1));
  char* const out = reinterpret_cast<char*>(doubles_.data());
  if (dtype() == wide) {
    bytes_.copy(out, bytes_.size());
  } else {
    const Conversion cast = {Conversion::Kind::kCast, dtype(), wide};
    RETURN_IF_ERROR(
        Convert({&cast, 1}, elements().data(), out, element_count_));
  }
  return absl::MakeConstSpan(doubles_);
}

absl::Status Scan::Advance(uint64_t bytes) {
  RETURN_IF_ERROR(context_.Check());
  done_bytes_ += bytes;
  total_bytes_ = std::max(total_bytes_, done_bytes_);
  return progress_(done_bytes_, total_bytes_);
}

absl::Status Scan::Reserve(uint64_t bytes) {
  reserved_bytes_ += bytes;
  // In whole mebibytes, so that most calls ask for nothing new.
  return grow_memory_((reserved_bytes_ + kMiB - 1) / kMiB * kMiB);
}

}  // namespace loadstone::values
