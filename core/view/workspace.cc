#include "core/view/workspace.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/recipe.h"

namespace loadstone::view {
namespace {

constexpr size_t kMaxWarnings = 1000;
// A string field's tag and length.
constexpr uint64_t kFieldOverheadBytes = 4;

uint64_t TextBytes(const Entry& entry) {
  return entry.name.size() + entry.unsupported_reason.size() +
         entry.lineage.name_bytes +
         entry.lineage.origins.size() * sizeof(std::string);
}

// How many elements the file holds for `tensor`: fewer than the tensor has, if
// it is stored as a broadcast.
uint64_t StoredElements(const LazyTensor& tensor) {
  int64_t least = tensor.element_count();
  for (const Recipe* recipe = &tensor.recipe(); recipe != nullptr;) {
    least = std::min(least, recipe->element_count());
    recipe = recipe->Visit(
        [](const Recipe::Strided& strided) { return strided.source.get(); },
        [](const Recipe::Converted& node) { return node.source.get(); },
        [](const Recipe::Stored&) -> const Recipe* { return nullptr; },
        [](const Recipe::Join&) -> const Recipe* { return nullptr; },
        [](const Recipe::Computed&) -> const Recipe* { return nullptr; });
  }
  return least;
}

// The positions of the first two entries that have one name.
std::optional<std::pair<size_t, size_t>> FindCollision(
    const std::vector<Entry>& entries) {
  absl::flat_hash_map<absl::string_view, size_t> positions;
  positions.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto [first, added] = positions.try_emplace(entries[i].name, i);
    if (!added) return std::pair(first->second, i);
  }
  return std::nullopt;
}

// As Limit::Check(), but builds the description only if the limit is exceeded.
absl::Status CheckOf(const Limit& limit, uint64_t actual, const char* quantity,
                     absl::string_view name) {
  if (actual <= limit.value) return absl::OkStatus();
  return limit.Exceeded(actual, absl::StrCat(quantity, " ", Quote(name)));
}

uint64_t SourceNameBytes(const NamedTensor& stored) {
  uint64_t bytes = 0;
  for (const std::string& name : stored.source_names) {
    bytes += name.size() + kFieldOverheadBytes;
  }
  return bytes;
}

}  // namespace

absl::Status CheckNames(absl::string_view name, const NamedTensor& stored,
                        const Limits& limits) {
  RETURN_IF_ERROR(
      CheckOf(limits.name_bytes, name.size(), "the length of the name", name));
  return CheckOf(limits.source_name_bytes, SourceNameBytes(stored),
                 "the size of the stored names of", name);
}

Lineage Lineage::Of(const NamedTensor& stored) {
  Lineage lineage{.origins = {&stored}, .name_bytes = SourceNameBytes(stored)};
  if (stored.tensor) lineage.elements = StoredElements(*stored.tensor);
  return lineage;
}

absl::StatusOr<Lineage> Lineage::Join(absl::Span<const Lineage* const> members,
                                      const Limits& limits) {
  Lineage joined{.pieces = 0};
  absl::flat_hash_set<const NamedTensor*> seen;
  for (const Lineage* member : members) {
    joined.pieces += member->pieces;
    RETURN_IF_ERROR(
        limits.tensors.Check(joined.pieces, "the number of its pieces"));
    for (const NamedTensor* origin : member->origins) {
      if (!seen.insert(origin).second) continue;
      const Lineage own = Lineage::Of(*origin);
      joined.origins.push_back(origin);
      joined.name_bytes += own.name_bytes;
      joined.elements =
          std::min(joined.elements + own.elements, uint64_t{1} << 63);
    }
  }
  RETURN_IF_ERROR(limits.source_name_bytes.Check(
      joined.name_bytes, "the size of its stored names"));
  return joined;
}

Entry Entry::Renamed(std::string new_name) const {
  return {std::move(new_name),
          tensor,
          unsupported_reason,
          parameter_id,
          lineage,
          encoding,
          parts,
          part_lineages};
}

Entry Entry::Derived(std::string new_name) const {
  Entry entry = Renamed(std::move(new_name));
  entry.parameter_id.reset();
  return entry;
}

std::string Entry::Describe() const {
  if (!tensor.has_value()) return Quote(name);
  if (is_whole_weight()) {
    return absl::StrCat(Quote(name), " (", encoding->scheme, " ",
                        ShapeText(encoding->shape), ")");
  }
  return absl::StrCat(Quote(name), " (", DataTypeName(tensor->dtype()), " ",
                      ShapeText(tensor->shape()), ")");
}

absl::Status StepFailure(const absl::Status& cause, const Entry& entry) {
  const bool is_limit = HasReason(cause, reason::kLimitExceeded);
  return Error(is_limit ? reason::kLimitExceeded : reason::kStepNotApplicable,
               "cannot apply to ", entry.Describe(), ": ", cause.message());
}

absl::Status Workspace::Load(const Checkpoint& checkpoint,
                             absl::string_view prefix) {
  RETURN_IF_ERROR(context_.Check());
  RETURN_IF_ERROR(limits().tensors.Check(
      entries_.size() + checkpoint.tensors.size(), "the number of tensors"));
  if (!IsValidUtf8(prefix)) {
    return Error(reason::kInvalidRequest, "the prefix ", Quote(prefix),
                 " is not valid UTF-8");
  }
  // Prefixes count as growth, like the names that steps lengthen.
  prefix_bytes_ += prefix.size() * checkpoint.tensors.size();
  RETURN_IF_ERROR(limits().header_bytes.Check(
      prefix_bytes_, "the size of the prefixes on all names"));
  RETURN_IF_ERROR(ExpectMemory(
      checkpoint.tensors.size() * (sizeof(Entry) + prefix.size()), context_));
  loaded_.push_back(&checkpoint);
  if (entries_.empty()) entries_.reserve(checkpoint.tensors.size());
  for (const NamedTensor& stored : checkpoint.tensors) {
    const Entry& entry = entries_.emplace_back(
        Entry{absl::StrCat(prefix, stored.name), stored.tensor,
              stored.unsupported_reason, stored.parameter_id,
              Lineage::Of(stored), stored.encoding});
    RETURN_IF_ERROR(CheckNames(entry.name, stored, limits()));
    loaded_text_bytes_ += TextBytes(entry) - prefix.size();
  }
  scales_.Load(checkpoint,
               absl::MakeSpan(entries_).last(checkpoint.tensors.size()));
  return absl::OkStatus();
}

const std::string* Workspace::FindMetadata(const std::string& key) const {
  for (const Checkpoint* checkpoint : loaded_) {
    const auto found = checkpoint->metadata.find(key);
    if (found != checkpoint->metadata.end()) return &found->second;
  }
  return nullptr;
}

absl::Status Workspace::CheckPartsAreDistinct() const {
  const auto collision = FindCollision(entries_);
  if (!collision.has_value()) return absl::OkStatus();
  return Error(reason::kNameCollision, "two parts both give a tensor named ",
               Quote(entries_[collision->first].name),
               "; give each part a prefix of its own, such as '00.' and '01.'");
}

absl::Status Workspace::Stage(Entry entry, absl::string_view former_name) {
  RETURN_IF_ERROR(context_.Check());
  RETURN_IF_ERROR(
      limits().tensors.Check(staged_.size() + 1, "the number of tensors"));
  RETURN_IF_ERROR(CheckOf(limits().name_bytes, entry.name.size(),
                          "the length of the name", entry.name));
  staged_text_bytes_ += TextBytes(entry);
  if (staged_text_bytes_ > loaded_text_bytes_) {
    RETURN_IF_ERROR(limits().header_bytes.Check(
        staged_text_bytes_ - loaded_text_bytes_,
        "the size that the view adds to the tensors' names"));
  }
  if (entry.name.empty() && !former_name.empty()) {
    Warn(absl::StrCat(Quote(former_name), " is left with an empty name"));
  }
  staged_.push_back(std::move(entry));
  former_names_.push_back(former_name);
  return absl::OkStatus();
}

absl::Status Workspace::StageEncoded(const Entry& source, Encoding encoding) {
  const auto shared = std::make_shared<const Encoding>(std::move(encoding));
  scales_.Add(shared);
  for (size_t i = 0; i < shared->parts.size(); ++i) {
    const Encoding::Part& part = shared->parts[i];
    if (i > 0 && part.name.empty()) continue;
    Entry entry{.name = part.name,
                .tensor = part.tensor,
                .lineage = source.is_whole_weight() ? source.part_lineages[i]
                                                    : source.lineage,
                .encoding = i == 0 ? shared : nullptr,
                .parts = {{shared.get(), i}}};
    RETURN_IF_ERROR(Account(entry, 1));
    RETURN_IF_ERROR(Stage(std::move(entry), source.name));
  }
  return absl::OkStatus();
}

absl::Status Workspace::Commit() {
  if (const auto collision = FindCollision(staged_)) {
    const absl::string_view first = former_names_[collision->first];
    const absl::string_view second = former_names_[collision->second];
    const std::string name = Quote(staged_[collision->first].name);
    if (first == second) {
      return Error(reason::kNameCollision, Quote(first),
                   " would give two tensors named ", name,
                   "; change the replacement");
    }
    return Error(reason::kNameCollision, "tensors ", Quote(first), " and ",
                 Quote(second), " would both be named ", name,
                 "; keep the part that tells them apart, or drop one with an "
                 "earlier Select step");
  }
  entries_ = std::exchange(staged_, {});
  former_names_.clear();
  staged_text_bytes_ = 0;
  return absl::OkStatus();
}

absl::Status Workspace::Transform(Entry& entry,
                                  absl::StatusOr<LazyTensor> outcome) {
  if (!outcome.ok()) return StepFailure(outcome.status(), entry);
  scales_.NoteChange(entry, *outcome);
  entry.tensor = *std::move(outcome);
  return Account(entry, 1);
}

absl::Status Workspace::Account(const Entry& entry, uint64_t input_count) {
  const LazyTensor& tensor = *entry.tensor;
  RETURN_IF_ERROR(
      CheckOf(limits().rank, tensor.rank(), "the rank of", entry.name));
  if (tensor.element_count() > entry.lineage.elements) {
    RETURN_IF_ERROR(CheckOf(limits().broadcast_bytes, tensor.size_bytes(),
                            "the size of the repetitive tensor", entry.name));
  }
  // A recipe's memory grows with its rank.
  work_ += input_count * (1 + tensor.rank() / 8);
  return limits().view_work.Check(work_, "the number of tensor operations");
}

absl::Status Workspace::AccountPattern() {
  // What these cost, in matches against a name.
  constexpr uint64_t kOperation = 32;
  constexpr uint64_t kCompilation = 512;
  matches_ += kCompilation + entries_.size();
  return limits().view_work.Check(
      work_ + matches_ / kOperation,
      "the work of the view's patterns and tensor operations");
}

void Workspace::Warn(absl::string_view message) {
  if (++warning_count_ > kMaxWarnings) return;
  warnings_.push_back(
      absl::StrCat(label_, label_.empty() ? "" : ": ", message));
}

void Workspace::WarnUnmatched(absl::string_view pattern) {
  // An empty pattern misses only where there are no tensors at all.
  if (pattern.empty()) return;
  Warn(absl::StrCat("the pattern ", Quote(pattern), " matched nothing"));
}

std::vector<std::string> Workspace::TakeWarnings() {
  if (warning_count_ > kMaxWarnings) {
    warnings_.push_back(absl::StrCat(warning_count_ - kMaxWarnings,
                                     " more warnings are left out"));
  }
  return std::move(warnings_);
}

}  // namespace loadstone::view
