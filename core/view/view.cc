#include "core/view/view.h"

#include <algorithm>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/similar_names.h"

namespace loadstone {
namespace {

// These keep a summed-up report within the size of an error.
constexpr int kMostListed = 3;
constexpr size_t kMaxListBytes = 360;

// Stored tensors' recipes count too, since a view may outlive its checkpoint.
constexpr uint64_t kRecipeBytes = 256;

// With a name that is not found, in search of a similar one.
constexpr size_t kMostCompared = 10'000;

// Where `name` is, or would be.
size_t PlaceOf(absl::Span<const NamedTensor> sorted, absl::string_view name) {
  const auto is_before = [&](const NamedTensor& tensor) {
    return NaturalLess(tensor.name, name);
  };
  return absl::c_partition_point(sorted, is_before) - sorted.begin();
}

const NamedTensor* Search(absl::Span<const NamedTensor> sorted,
                          absl::string_view name) {
  const size_t place = PlaceOf(sorted, name);
  return place < sorted.size() && sorted[place].name == name ? &sorted[place]
                                                             : nullptr;
}

// "2 missing ('a', 'b')", or nothing if there are no `items`.
template <typename Items, typename Describe>
void SumUp(const Items& items, absl::string_view label, Describe describe,
           std::vector<std::string>& sums) {
  if (items.empty()) return;
  std::vector<std::string> examples;
  for (int i = 0; i < std::min(items.size(), kMostListed); ++i) {
    examples.push_back(describe(items[i]));
  }
  if (items.size() > kMostListed) examples.emplace_back("...");
  sums.push_back(absl::StrCat(
      items.size(), " ", label, " (",
      Abbreviate(absl::StrJoin(examples, "; "), kMaxListBytes), ")"));
}

std::string DescribeMissing(const v1::FitReport::Missing& missing) {
  if (missing.suggestion().empty()) return Quote(missing.name());
  return absl::StrCat(Quote(missing.name()), ", perhaps stored as ",
                      Quote(missing.suggestion()));
}

std::string DescribeMismatch(const v1::FitReport::Mismatch& mismatch) {
  return absl::StrCat(Quote(mismatch.name()), ", wanted ",
                      ShapeText(mismatch.wanted_shape()), " and found ",
                      ShapeText(mismatch.found_shape()), ": ",
                      mismatch.reason());
}

std::string DescribeUnsupported(const NamedTensor& tensor) {
  return absl::StrCat("the tensor ", Quote(tensor.name), " cannot be served: ",
                      Abbreviate(tensor.unsupported_reason, kMaxListBytes));
}

}  // namespace

absl::StatusOr<ResolvedView> ResolvedView::Create(
    Checkpoint content, std::optional<v1::FitReport> fit_report,
    uint64_t operation_count) {
  ResolvedView view;
  view.format_ = std::move(content.format);
  view.metadata_ = std::move(content.metadata);
  view.warnings_ = std::move(content.warnings);
  view.fit_report_ = std::move(fit_report);
  view.operation_count_ = operation_count;

  // A list's merge sort gains from the ordered runs that files have: it needs
  // about a third of std::sort's comparisons, which are most of the cost here.
  std::list<NamedTensor*> order;
  for (NamedTensor& tensor : content.tensors) order.push_back(&tensor);
  order.sort([](const NamedTensor* a, const NamedTensor* b) {
    return NaturalLess(a->name, b->name);
  });

  view.tensors_.reserve(order.size());
  view.originals_.reserve(order.size());
  absl::flat_hash_map<LazyTensor, size_t> first_seen;
  first_seen.reserve(order.size());
  // Elements can outnumber bytes, and the tree counts them.
  uint64_t total_elements = 0;
  for (NamedTensor* named : order) {
    if (!named->tensor.has_value()) {
      view.unsupported_.push_back(std::move(*named));
      continue;
    }
    const LazyTensor& tensor = *named->tensor;
    const auto bytes = CheckedAdd(view.total_bytes_, tensor.size_bytes());
    const auto elements = CheckedAdd(total_elements, tensor.element_count());
    if (!bytes.has_value() || !elements.has_value()) {
      return Error(reason::kLimitExceeded,
                   "the tensors' total size passes 2^64; select fewer");
    }
    view.total_bytes_ = *bytes;
    total_elements = *elements;
    const size_t index = view.tensors_.size();
    // Empty tensors compare equal without being tied.
    view.originals_.push_back(
        tensor.element_count() == 0
            ? index
            : first_seen.try_emplace(tensor, index).first->second);
    view.tensors_.push_back(std::move(*named));
  }
  return view;
}

absl::StatusOr<size_t> ResolvedView::Find(absl::string_view name) const {
  if (const NamedTensor* found = Search(tensors_, name)) {
    return found - tensors_.data();
  }
  if (const NamedTensor* found = Search(unsupported_, name)) {
    return Error(reason::kTensorUnsupported, DescribeUnsupported(*found));
  }
  const size_t place = PlaceOf(tensors_, name);
  const absl::Span<const NamedTensor> near = tensors().subspan(
      place - std::min(place, kMostCompared / 2), kMostCompared);
  std::vector<view::SimilarNames::Candidate> candidates;
  candidates.reserve(near.size());
  for (const NamedTensor& tensor : near) {
    candidates.push_back({.name = tensor.name});
  }
  const std::optional<absl::string_view> similar =
      view::SimilarNames(candidates, 1).Find({.name = name});
  return Error(reason::kTensorNotFound, "the view has no tensor ", Quote(name),
               similar ? absl::StrCat("; did you mean ", Quote(*similar), "?")
                       : "; its manifest lists those that it has");
}

v1::TensorInfo ResolvedView::ToInfo(size_t index) const {
  const NamedTensor& named = tensors_[index];
  const LazyTensor& tensor = *named.tensor;
  v1::TensorInfo info;
  info.set_name(named.name);
  info.set_dtype(tensor.dtype());
  info.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
  info.set_size_bytes(tensor.size_bytes());
  for (const std::string& name : named.source_names) {
    info.add_source_names(name);
  }
  if (originals_[index] != index) {
    info.set_alias_of(tensors_[originals_[index]].name);
  }
  return info;
}

absl::Status ResolvedView::CheckFits() const {
  if (!fit_report_.has_value() || fit_report_->fits()) return absl::OkStatus();
  std::vector<std::string> sums = {
      absl::StrCat(fit_report_->applied_size(), " applied")};
  SumUp(fit_report_->missing(), "missing", DescribeMissing, sums);
  SumUp(fit_report_->mismatched(), "mismatched", DescribeMismatch, sums);
  SumUp(fit_report_->unused(), "unused", Quote, sums);
  return Error(reason::kModelDoesNotFit, "the model does not fit its targets: ",
               absl::StrJoin(sums, ", "),
               "; the manifest has the full report: mend the names and shapes "
               "with earlier steps, or set `allow_partial` to do without "
               "missing tensors");
}

absl::Status ResolvedView::CheckAllSupported() const {
  if (unsupported_.empty()) return absl::OkStatus();
  const size_t others = unsupported_.size() - 1;
  return Error(reason::kTensorUnsupported,
               DescribeUnsupported(unsupported_.front()),
               others == 0 ? "; leave it"
                           : absl::StrCat("; the manifest lists ", others,
                                          " more that cannot; leave them"),
               " out with a Select step, or name the tensors to read");
}

uint64_t ResolvedView::MemoryBytes() const {
  uint64_t bytes = sizeof(*this) + originals_.capacity() * sizeof(size_t);
  for (const auto* list : {&tensors_, &unsupported_}) {
    bytes += list->capacity() * sizeof(NamedTensor);
    for (const NamedTensor& tensor : *list) {
      bytes += tensor.name.size() + tensor.unsupported_reason.size();
      for (const std::string& name : tensor.source_names) {
        bytes += sizeof(std::string) + name.size() + kRecipeBytes;
      }
    }
  }
  for (const auto& [key, value] : metadata_) {
    bytes += 2 * sizeof(std::string) + key.size() + value.size();
  }
  for (const std::string& warning : warnings_) bytes += warning.size();
  return bytes + operation_count_ * kRecipeBytes +
         (fit_report_ ? fit_report_->SpaceUsedLong() : 0);
}

}  // namespace loadstone
