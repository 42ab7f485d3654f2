#ifndef LOADSTONE_CORE_FORMATS_PICKLE_HEAP_H_
#define LOADSTONE_CORE_FORMATS_PICKLE_HEAP_H_

#include <cstdint>
#include <deque>
#include <memory_resource>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/formats/common/file_range.h"
#include "core/formats/common/spill_area.h"
#include "core/formats/pickle/value.h"

namespace loadstone::pickle {

// Longer bytes, such as an array's data, stay in a file where they can.
inline constexpr uint64_t kMaxCopiedBytes = kKiB;

// Owns the values of one file's pickles, and counts the work done on them. A
// unit of work is an opcode, a visit or the memory of one Value, so that one
// limit bounds both time and memory. Objects do not own each other, so no depth
// of nesting makes destruction recurse.
class Heap {
 public:
  // `work` is the count so far, which the shards of a model share.
  // `spill_area` may be null; see RangeOf().
  Heap(const Context& context, uint64_t& work, SpillArea* spill_area)
      : context_(context), work_(work), spill_area_(spill_area) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  const Context& context() const { return context_; }

  // Fails past the limit on work, or once the caller has left.
  absl::Status Spend(uint64_t units) {
    work_ += units;
    return work_ < next_check_ ? absl::OkStatus() : Check();
  }
  absl::Status SpendOnBytes(uint64_t count) {
    return Spend(1 + count / sizeof(Value));
  }

  // These copy their arguments. Their cost is charged by the next Spend().
  Object* NewObject(Object::Kind kind, absl::Span<const Value> items = {});
  // Faster, for a tuple that will be given no more items.
  Object* NewTuple(absl::Span<const Value> items);
  Value NewChars(Value::Kind kind, absl::string_view text);
  Value NewFileBytes(FileRange range);
  // Makes `object` a container like `source`, with the same items.
  void Become(Object& object, const Object& source);

  // By id. Adding objects does not move the others.
  Object& object(size_t id) { return objects_[id]; }
  const std::pmr::deque<Object>& objects() const { return objects_; }

  // Where the bytes of a bytes object or a Python 2 str can be read, even after
  // this heap is gone. Those that had to be decoded go to the spill area if
  // there is one, so that a cached model holds no weights in memory.
  absl::StatusOr<FileRange> RangeOf(Value bytes);

 private:
  absl::Status Check();
  Object* Add(Object::Kind kind, std::pmr::vector<Value> items);

  const Context& context_;
  uint64_t& work_;
  SpillArea* const spill_area_;
  uint64_t next_check_ = 0;
  // For what never grows, and so is freed only at the end.
  std::pmr::monotonic_buffer_resource lasting_;
  std::pmr::deque<Object> objects_{&lasting_};
  std::deque<FileRange> ranges_;
};

}  // namespace loadstone::pickle

#endif  // LOADSTONE_CORE_FORMATS_PICKLE_HEAP_H_
