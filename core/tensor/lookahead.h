#ifndef LOADSTONE_CORE_TENSOR_LOOKAHEAD_H_
#define LOADSTONE_CORE_TENSOR_LOOKAHEAD_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// Tells remote files what a stream will read, well before it does, so that many
// downloads run at once: across tensors and files, in the stream's own order,
// and of nothing that the stream skips. Local tensors cost next to nothing. Not
// thread-safe.
class Lookahead {
 public:
  // `context` must outlive this.
  explicit Lookahead(const Context& context) : context_(context) {}

  // Appends the tensor's bytes [begin, end) to the stream. Returns false, and
  // ignores them, once it has been given as many runs as it will take.
  bool Add(const LazyTensor& tensor, uint64_t begin, uint64_t end);
  // What the runs that were added take, for the memory budget.
  uint64_t memory_bytes() const { return runs_.size() * sizeof(Run); }

  // Call it before each read, with how many of the stream's bytes are read.
  void MoveTo(uint64_t position);

 private:
  // What is left to plan of some bytes that were added.
  struct Run {
    LazyTensor tensor;
    ByteExtent part;
    // Of `part` in the stream.
    uint64_t position;
  };
  // About one request's worth of a file.
  struct Batch {
    FilePtr file;
    std::vector<ByteExtent> extents;
    uint64_t bytes = 0;
    // The stream reads it between these positions.
    uint64_t from = 0;
    uint64_t until = 0;
    Expectations expectations;
  };

  // Adds to `planned_` the batches for the next few megabytes of `runs_`.
  void PlanStep();
  // Adds to the last batches a stored extent that `step` needs.
  void PlanExtent(const FilePtr& file, ByteExtent extent, const Run& step);
  uint64_t BatchBytes() const;

  const Context& context_;
  size_t added_runs_ = 0;
  uint64_t added_bytes_ = 0;
  std::deque<Run> runs_;
  // Batches that their file has yet to be told of, and those that it expects.
  std::deque<Batch> planned_;
  std::deque<Batch> expected_;
  uint64_t expected_bytes_ = 0;
  // Of all batches so far.
  uint64_t planned_bytes_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_LOOKAHEAD_H_
