#ifndef LOADSTONE_CORE_VALUES_SCAN_H_
#define LOADSTONE_CORE_VALUES_SCAN_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/band_pool.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/sequential_filler.h"

namespace loadstone::values {

class Scan;

// Reads one tensor after another, each in chunks of the same number of elements
// whatever its type. It holds about 2 MiB at most. Not thread-safe.
class ChunkReader {
 public:
  ChunkReader(Scan& scan, BandPool& bands, const Context& context)
      : scan_(scan), filler_(bands, context) {}

  // `name` is for errors.
  void Start(const LazyTensor& tensor, absl::string_view name);
  bool done() const { return offset_ == tensor_->size_bytes(); }
  // Reads the next chunk, to which the methods below then refer.
  absl::Status Next();

  DataType dtype() const { return tensor_->dtype(); }
  size_t element_count() const { return element_count_; }
  // As Fill() gives them.
  absl::string_view bytes() const { return bytes_; }
  // The same, but an element of under 8 bits has a byte to itself.
  absl::string_view elements() const;
  // A complex element gives two. 64-bit integers may be rounded.
  absl::StatusOr<absl::Span<const double>> Doubles();

 private:
  Scan& scan_;
  SequentialFiller filler_;
  std::optional<LazyTensor> tensor_;
  std::string name_;
  // Of the next chunk, in bytes and in elements that are left.
  uint64_t offset_ = 0;
  uint64_t elements_left_ = 0;

  size_t element_count_ = 0;
  std::string bytes_;
  std::string unpacked_;
  std::vector<double> doubles_;
};

// One call's reading of tensor values: its readers, its progress and its
// memory. Not thread-safe.
class Scan {
 public:
  // Called after each chunk. An error ends the work.
  using Progress = std::function<absl::Status(uint64_t done, uint64_t total)>;
  // Waits until the call may hold so many bytes in all.
  using GrowMemory = std::function<absl::Status(uint64_t bytes)>;

  // `bands` and `context` must outlive this.
  Scan(BandPool& bands, const Context& context, Progress progress,
       GrowMemory grow_memory)
      : context_(context),
        progress_(std::move(progress)),
        grow_memory_(std::move(grow_memory)),
        first_(*this, bands, context),
        second_(*this, bands, context) {}
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;

  const Context& context() const { return context_; }
  ChunkReader& first() { return first_; }
  ChunkReader& second() { return second_; }

  // Adds to the total that progress is measured against. An estimate will do.
  void Expect(uint64_t bytes) { total_bytes_ += bytes; }
  absl::Status Advance(uint64_t bytes);
  // Adds to the memory that the call holds until its end.
  absl::Status Reserve(uint64_t bytes);

 private:
  const Context& context_;
  const Progress progress_;
  const GrowMemory grow_memory_;
  uint64_t reserved_bytes_ = 0;
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  ChunkReader first_;
  ChunkReader second_;
};

}  // namespace loadstone::values

#endif  // LOADSTONE_CORE_VALUES_SCAN_H_
