#include "core/formats/pytorch/references.h"

#include <numeric>
#include <vector>

namespace loadstone::pytorch {

ReferenceGraph::ReferenceGraph(const pickle::Heap& heap)
    : starts_(heap.objects().size() + 1) {
  for (const pickle::Object& object : heap.objects()) {
    ForEachValue(object, [&](pickle::Value value) {
      if (value.object() != nullptr) ++starts_[value.object()->id];
    });
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  referrers_.resize(starts_.back());
  for (const pickle::Object& object : heap.objects()) {
    ForEachValue(object, [&](pickle::Value value) {
      if (value.object() == nullptr) return;
      referrers_[--starts_[value.object()->id]] = object.id;
    });
  }
}

std::vector<bool> ReferenceGraph::LeadingTo(
    std::vector<uint32_t> targets) const {
  std::vector<bool> leads(starts_.size() - 1);
  for (const uint32_t id : targets) leads[id] = true;
  while (!targets.empty()) {
    const uint32_t id = targets.back();
    targets.pop_back();
    for (uint32_t i = starts_[id]; i < starts_[id + 1]; ++i) {
      if (leads[referrers_[i]]) continue;
      leads[referrers_[i]] = true;
      targets.push_back(referrers_[i]);
    }
  }
  return leads;
}

}  // namespace loadstone::pytorch
