#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_REFERENCES_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_REFERENCES_H_

#include <cstdint>
#include <vector>

#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"

namespace loadstone::pytorch {

// Visits every value that `object` holds, whatever it means.
template <typename Visit>
void ForEachValue(const pickle::Object& object, Visit visit) {
  visit(object.callable);
  visit(object.arguments);
  visit(object.state);
  for (const pickle::Value& value : object.items) visit(value);
}

// Which of a heap's objects refer to which, as they are when this is made.
// Objects may be nested or shared without bound, so a search enters only those
// that lead to what it seeks.
class ReferenceGraph {
 public:
  explicit ReferenceGraph(const pickle::Heap& heap);

  // For each object's id, whether it is one of `targets` or refers to one by
  // some path. Takes linear time.
  std::vector<bool> LeadingTo(std::vector<uint32_t> targets) const;

 private:
  // The referrers of object i are at [starts_[i], starts_[i + 1]).
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> referrers_;
};

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_REFERENCES_H_
