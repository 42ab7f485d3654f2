#ifndef LOADSTONE_CORE_TENSOR_GATHER_H_
#define LOADSTONE_CORE_TENSOR_GATHER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/tensor/box.h"
#include "core/tensor/conversion.h"
#include "core/tensor/recipe.h"
#include "core/tensor/scattered_reads.h"

namespace loadstone {

// The last step of a fill: copies boxes of stored elements from their files
// into memory.
//
// Long contiguous runs that need no conversion are read straight to their
// place, in batches. Any other box is cut into tiles that fit the processor's
// cache. Each tile is read into scratch memory, converted, and then copied to
// its place, transposing if need be. So main memory is passed over only once.
// If there are many boxes of scattered elements, those are read together.
class Gatherer {
 public:
  // Both must outlive this. `read_ahead` may be null.
  Gatherer(const Context& context, ReadAhead* read_ahead)
      : context_(context), read_ahead_(read_ahead), scattered_(context) {}

  const Context& context() const { return context_; }

  // Copies `box` from `recipe`, which must be Stored, to the unpacked elements
  // at `out`, applying `chain` as Convert() does. Reads may be queued, so `out`
  // is complete only after Flush().
  absl::Status Gather(const Recipe& recipe, Box box,
                      absl::Span<const Conversion> chain, char* out);
  absl::Status Flush();

 private:
  // Uninitialised memory that grows on demand.
  class Scratch {
   public:
    char* Reserve(size_t size);

   private:
    std::unique_ptr<char[]> bytes_;
    size_t size_ = 0;
  };

  // Whether `box` should go to `scattered_`.
  bool IsScattered(const Recipe& recipe, const Box& box);
  absl::Status FlushQueue();
  absl::Status Enqueue(const ByteFile& file, uint64_t offset,
                       absl::Span<char> destination);
  absl::Status ReadRuns(const Recipe& recipe, const Box& box, char* out);
  // Brings a tile's elements into memory, unpacked. Returns where they are, and
  // rewrites the tile's input to match.
  absl::StatusOr<const char*> Stage(const Recipe& recipe, Box& tile);
  absl::Status ConvertTile(const char* in, const Box& tile,
                           absl::Span<const Conversion> chain, char* out);

  const Context& context_;
  ReadAhead* const read_ahead_;
  const ByteFile* queued_file_ = nullptr;
  absl::InlinedVector<ReadRange, 1> queued_;
  uint64_t queued_bytes_ = 0;
  ScatteredReads scattered_;
  int sparse_boxes_ = 0;
  Scratch staged_;
  Scratch packed_;
  Scratch converted_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_GATHER_H_
