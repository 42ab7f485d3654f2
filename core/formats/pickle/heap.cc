#include "core/formats/pickle/heap.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/formats/common/spilled_file.h"

namespace loadstone::pickle {

absl::Status Heap::Check() {
  constexpr uint64_t kCheckInterval = 1 << 15;
  const Limit& limit = context_.limits().pickle_work;
  RETURN_IF_ERROR(limit.Check(work_, "the work that the pickle asks for"));
  next_check_ = work_ + std::min(kCheckInterval, limit.value - work_) + 1;
  return context_.Check();
}

Object* Heap::Add(Object::Kind kind, std::pmr::vector<Value> items) {
  // About its size in Values. Raising this would refuse files that open today.
  constexpr uint64_t kObjectWork = 5;
  work_ += kObjectWork + items.size();
  const uint32_t id = objects_.size();
  return &objects_.emplace_back(
      Object{.kind = kind, .id = id, .items = std::move(items)});
}

Object* Heap::NewObject(Object::Kind kind, absl::Span<const Value> items) {
  return Add(kind, {items.begin(), items.end()});
}

Object* Heap::NewTuple(absl::Span<const Value> items) {
  return Add(Object::kTuple, {items.begin(), items.end(), &lasting_});
}

Value Heap::NewChars(Value::Kind kind, absl::string_view text) {
  if (text.empty()) return Value::Chars(kind, "");
  work_ += text.size() / sizeof(Value);
  auto* copy = static_cast<char*>(lasting_.allocate(text.size(), 1));
  std::copy(text.begin(), text.end(), copy);
  return Value::Chars(kind, {copy, text.size()});
}

Value Heap::NewFileBytes(FileRange range) {
  work_ += sizeof(range) / sizeof(Value);
  return Value::Of(&ranges_.emplace_back(std::move(range)));
}

void Heap::Become(Object& object, const Object& source) {
  work_ += source.items.size();
  object.kind = source.kind;
  object.items = source.items;
}

absl::StatusOr<FileRange> Heap::RangeOf(Value bytes) {
  constexpr char kName[] = "pickled bytes";
  if (bytes.file_range() != nullptr) return *bytes.file_range();
  const absl::string_view text = bytes.text();
  RETURN_IF_ERROR(SpendOnBytes(text.size()));
  if (spill_area_ == nullptr || text.size() <= kMaxCopiedBytes) {
    return WholeFile(MakeMemoryFile(kName, std::string(text)));
  }
  ASSIGN_OR_RETURN(const FilePtr file,
                   MakeSpilledFile(kName, text, *spill_area_, context_));
  return WholeFile(file);
}

}  // namespace loadstone::pickle
