#include "core/view/similar_names.h"

#include <algorithm>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/view/steps/conventions.h"

namespace loadstone::view {
namespace {

constexpr size_t kComparisonBudget = 2'000'000;
constexpr size_t kLeastComparisons = 64;

// Two names' score is the share of character pairs that they have in common,
// plus these bonuses.
constexpr double kForSameEnding = 0.4;
constexpr double kForSameNumbers = 0.15;
constexpr double kForSameExtents = 0.1;
// A guess must score more than this, which two short names that share only
// ".weight" do not.
constexpr double kCloseEnough = 0.8;

// A hash that is the same in every process, unlike absl::Hash, so that all
// replicas make the same guess.
uint64_t Mix(uint64_t value) {
  value *= 0x9E3779B97F4A7C15;
  return value ^ (value >> 32);
}

// Whether `name` is `ending` under some prefix, such as "module.".
bool Extends(absl::string_view name, absl::string_view ending) {
  return name.size() > ending.size() && absl::EndsWith(name, ending) &&
         name[name.size() - ending.size() - 1] == '.';
}

}  // namespace

SimilarNames::Profile::Profile(const Candidate& candidate)
    : name(candidate.name) {
  // Normalise the spelling first, so that a norm's "gamma" matches its
  // "weight".
  const std::string text = absl::AsciiStrToLower(Respell(
      name, v1::MODULE_KIND_NORM, v1::CONVENTION_BURN, v1::CONVENTION_PYTORCH));
  uint8_t previous = '.';
  for (const uint8_t byte : text + '.') {
    pairs.set(Mix(previous * 256 + byte) % pairs.size());
    if (absl::ascii_isdigit(byte) || absl::ascii_isdigit(previous)) {
      numbers = Mix(numbers + (absl::ascii_isdigit(byte) ? byte : '.'));
    }
    previous = byte;
  }
  pair_count = pairs.count();
  if (candidate.shape.has_value()) {
    extents = 0;
    for (const int64_t extent : *candidate.shape) *extents += Mix(~extent);
  }
}

double SimilarNames::Profile::Likeness(const Profile& other) const {
  double likeness =
      2.0 * (pairs & other.pairs).count() / (pair_count + other.pair_count);
  if (Extends(name, other.name) || Extends(other.name, name)) {
    likeness += kForSameEnding;
  }
  if (numbers == other.numbers) likeness += kForSameNumbers;
  if (extents && extents == other.extents) likeness += kForSameExtents;
  return likeness;
}

bool SimilarNames::Profile::operator<(const Profile& other) const {
  if (numbers != other.numbers) return numbers < other.numbers;
  // Compare from the end, since a wrong name mostly has a wrong prefix.
  return std::lexicographical_compare(name.rbegin(), name.rend(),
                                      other.name.rbegin(), other.name.rend());
}

SimilarNames::SimilarNames(absl::Span<const Candidate> candidates,
                           size_t query_count)
    : profiles_(candidates.begin(), candidates.end()),
      comparisons_per_query_(std::min(
          candidates.size(),
          std::max(kLeastComparisons,
                   kComparisonBudget / std::max<size_t>(query_count, 1)))) {
  // A query that cannot afford every candidate tries those that sort next to
  // it.
  if (comparisons_per_query_ < profiles_.size()) absl::c_sort(profiles_);
}

std::optional<absl::string_view> SimilarNames::Find(
    const Candidate& wanted) const {
  const Profile profile(wanted);
  size_t first = 0;
  if (comparisons_per_query_ < profiles_.size()) {
    const size_t middle =
        absl::c_lower_bound(profiles_, profile) - profiles_.begin();
    first = std::min(middle - std::min(middle, comparisons_per_query_ / 2),
                     profiles_.size() - comparisons_per_query_);
  }
  std::optional<absl::string_view> best;
  double best_likeness = kCloseEnough;
  for (size_t i = first; i < first + comparisons_per_query_; ++i) {
    const double likeness = profile.Likeness(profiles_[i]);
    if (likeness > best_likeness) {
      best = profiles_[i].name;
      best_likeness = likeness;
    }
  }
  return best;
}

}  // namespace loadstone::view
