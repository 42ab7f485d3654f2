#include "core/view/view.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/arithmetic.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/encoding.h"
#include "core/view/similar_names.h"

namespace loadstone {
namespace {

// These keep a summed-up report within the size of an error.
constexpr int kMostListed = 3;
constexpr size_t kMaxListBytes = 360;

// Stored tensors' recipes count too, since a view may outlive its checkpoint.
constexpr uint64_t kRecipeBytes = 256;

// The most names to search for one that is similar to a missing name.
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

void DescribeEncoding(const Encoding& encoding, v1::TensorEncoding& message) {
  message.set_scheme(encoding.scheme);
  message.mutable_shape()->Add(encoding.shape.begin(), encoding.shape.end());
  for (size_t i = 1; i < encoding.parts.size(); ++i) {
    const Encoding::Part& part = encoding.parts[i];
    if (part.is_needed() && !part.name.empty())
      message.add_companions(part.name);
  }
  message.set_refusal(encoding.refusal);
}

}  // namespace

// Merges the ordered runs that files have, which takes a fraction of the
// comparisons that std::sort would make.
void PutInViewOrder(std::vector<NamedTensor>& tensors) {
  const auto less = [](const NamedTensor* a, const NamedTensor* b) {
    return a->tensor.has_value() == b->tensor.has_value()
               ? NaturalLess(a->name, b->name)
               : a->tensor.has_value();
  };
  std::vector<NamedTensor*> order;
  order.reserve(tensors.size());
  for (NamedTensor& tensor : tensors) order.push_back(&tensor);
  std::vector edges = {order.begin()};
  while (edges.back() != order.end()) {
    edges.push_back(std::is_sorted_until(edges.back(), order.end(), less));
  }
  const size_t runs = edges.size() - 1;
  if (runs <= 1) return;
  for (size_t width = 1; width < runs; width *= 2) {
    for (size_t i = 0; i + width < runs; i += 2 * width) {
      std::inplace_merge(edges[i], edges[i + width],
                         edges[std::min(i + 2 * width, runs)], less);
    }
  }
  std::vector<NamedTensor> ordered;
  ordered.reserve(order.size());
  for (NamedTensor* tensor : order) ordered.push_back(std::move(*tensor));
  tensors = std::move(ordered);
}

absl::StatusOr<ResolvedView> ResolvedView::Create(
    std::shared_ptr<const Checkpoint> content,
    std::optional<v1::FitReport> fit_report, uint64_t operation_count) {
  const absl::Span<const NamedTensor> all = content->tensors;
  const auto is_served = [](const NamedTensor& named) {
    return named.tensor.has_value();
  };
  const size_t served = absl::c_partition_point(all, is_served) - all.begin();
  ResolvedView view;
  view.content_ = std::move(content);
  view.tensors_ = all.first(served);
  view.unsupported_ = all.subspan(served);
  view.fit_report_ = std::move(fit_report);
  view.operation_count_ = operation_count;

  view.originals_.reserve(served);
  view.starts_.reserve(served + 1);
  absl::flat_hash_map<LazyTensor, size_t> first_seen;
  first_seen.reserve(served);
  // Elements can outnumber bytes, and the tree counts them.
  uint64_t total_elements = 0;
  for (const NamedTensor& named : view.tensors_) {
    const LazyTensor& tensor = *named.tensor;
    const auto bytes = CheckedAdd(view.total_bytes(), tensor.size_bytes());
    const auto elements = CheckedAdd(total_elements, tensor.element_count());
    if (!bytes.has_value() || !elements.has_value()) {
      return Error(reason::kLimitExceeded,
                   "the tensors' total size passes 2^64; select fewer");
    }
    view.starts_.push_back(*bytes);
    total_elements = *elements;
    const size_t index = view.originals_.size();
    // Empty tensors compare equal without being tied.
    view.originals_.push_back(
        tensor.element_count() == 0
            ? index
            : first_seen.try_emplace(tensor, index).first->second);
  }
  return view;
}

const std::string& ResolvedView::NamesSha256() const {
  absl::call_once(names_sha256_->once, [this] {
    Sha256 hash;
    for (const NamedTensor& named : tensors_)
      hash.Update({named.name.c_str(), named.name.size() + 1});
    names_sha256_->hex = hash.Hex();
  });
  return names_sha256_->hex;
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

void ResolvedView::Describe(size_t index, v1::TensorInfo& info) const {
  const NamedTensor& named = tensors_[index];
  const LazyTensor& tensor = *named.tensor;
  info.Clear();
  info.set_name(named.name);
  info.set_dtype(tensor.dtype());
  info.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
  info.set_size_bytes(tensor.size_bytes());
  for (const std::string& name : named.source_names) {
    info.add_source_names(name);
  }
  if (named.encoding != nullptr) {
    DescribeEncoding(*named.encoding, *info.mutable_encoding());
  }
  if (originals_[index] != index) {
    info.set_alias_of(tensors_[originals_[index]].name);
  }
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

absl::Status ResolvedView::CheckAnyListed() const {
  if (!content_->tensors.empty() || content_->why_none_listed.empty()) {
    return absl::OkStatus();
  }
  return Error(reason::kTensorUnsupported,
               "none of the model's tensor data could be listed: ",
               content_->why_none_listed);
}

absl::Status ResolvedView::CheckAllSupported() const {
  RETURN_IF_ERROR(CheckAnyListed());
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
  bytes += starts_.capacity() * sizeof(uint64_t);
  bytes += content_->tensors.capacity() * sizeof(NamedTensor);
  for (const NamedTensor& tensor : content_->tensors) {
    bytes += tensor.name.size() + tensor.unsupported_reason.size();
    for (const std::string& name : tensor.source_names) {
      bytes += sizeof(std::string) + name.size() + kRecipeBytes;
    }
  }
  for (const auto& [key, value] : metadata()) {
    bytes += 2 * sizeof(std::string) + key.size() + value.size();
  }
  for (const std::string& warning : warnings()) bytes += warning.size();
  return bytes + StepBytes() + (fit_report_ ? fit_report_->SpaceUsedLong() : 0);
}

uint64_t ResolvedView::StepBytes() const {
  return operation_count_ * kRecipeBytes;
}

}  // namespace loadstone
