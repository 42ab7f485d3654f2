#ifndef LOADSTONE_CORE_VIEW_SIMILAR_NAMES_H_
#define LOADSTONE_CORE_VIEW_SIMILAR_NAMES_H_

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace loadstone::view {

// Guesses which of many tensors a caller meant by a name that none of them has.
class SimilarNames {
 public:
  struct Candidate {
    absl::string_view name;
    // A candidate of the same shape, in any order of axes, scores higher.
    std::optional<absl::Span<const int64_t>> shape;
  };

  // The names must outlive this. `query_count` sets how hard each Find() looks,
  // so that all of them together take time linear in the two counts.
  SimilarNames(absl::Span<const Candidate> candidates, size_t query_count);

  // The likeliest name, if any is close.
  std::optional<absl::string_view> Find(const Candidate& wanted) const;

 private:
  struct Profile {
    explicit Profile(const Candidate& candidate);
    double Likeness(const Profile& other) const;
    bool operator<(const Profile& other) const;

    absl::string_view name;
    // The pairs of neighbouring characters, hashed.
    std::bitset<1024> pairs;
    size_t pair_count = 0;
    // Hashes of the numbers in the name, in order, and of the extents.
    uint64_t numbers = 0;
    std::optional<uint64_t> extents;
  };

  // Names with the same numbers, such as one layer's, are neighbours.
  std::vector<Profile> profiles_;
  size_t comparisons_per_query_;
};

}  // namespace loadstone::view

#endif  // LOADSTONE_CORE_VIEW_SIMILAR_NAMES_H_
