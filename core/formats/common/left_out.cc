#include "core/formats/common/left_out.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"

namespace loadstone {

void LeftOut::Add(absl::string_view place, uint64_t bytes) {
  ++count_;
  bytes_ = CheckedAdd(bytes_, bytes).value_or(UINT64_MAX);
  if (places_.empty() || places_.back() != place) places_.emplace_back(place);
}

void LeftOut::ReportTo(Checkpoint& checkpoint) const {
  if (count_ == 0) return;
  std::vector<std::string> places = places_;
  std::sort(places.begin(), places.end(), NaturalLess);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  std::string warning = absl::StrCat(
      "the manifest leaves out ", count_, " ", noun_,
      count_ == 1 ? " (" : "s (", bytes_, " bytes)", what_.empty() ? "" : " ",
      what_, ": see ", QuoteSome(places), "; ", remedy_);
  if (checkpoint.tensors.empty() && checkpoint.why_none_listed.empty()) {
    checkpoint.why_none_listed = warning;
  }
  checkpoint.warnings.push_back(std::move(warning));
}

}  // namespace loadstone
