#include "core/values/origins.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/values/compare.h"
#include "core/values/name_rules.h"
#include "core/values/pieces.h"

namespace loadstone::values {
namespace {

// Of the pieces that share a signature, so many are ranked by name and so many
// compared. The limits keep the work linear when thousands are equal.
constexpr size_t kMostRanked = 512;
constexpr size_t kMostCompared = 8;
constexpr int kMostAlternatives = 4;

// The piece's name up to and including its last dot.
absl::string_view ModuleOf(const Piece& piece) {
  const absl::string_view name = piece.whole->name;
  return name.substr(0, name.rfind('.') + 1);
}

// What a piece's name says about where it belongs.
struct NameClues {
  explicit NameClues(const Piece& piece) {
    const std::string& name = piece.whole->name;
    module = absl::StrCat(ModuleOf(piece), piece.ordinal);
    parameter = name.substr(ModuleOf(piece).size());
    for (const absl::string_view segment : absl::StrSplit(name, '.')) {
      if (IsNumber(segment)) absl::StrAppend(&numbers, segment, ".");
    }
  }

  // With the slice's ordinal, since each slice stands for a module.
  std::string module;
  std::string parameter;
  std::string numbers;
};

struct Match {
  size_t source;
  Arrangement arrangement;
  bool undecided = false;
  std::vector<size_t> alternatives;
};

// Chooses a piece of A, a source, for each wanted piece of B.
class Matcher {
 public:
  // `used` says which sources B has under their own names.
  Matcher(const std::vector<Piece>& sources, std::vector<bool> used,
          const std::vector<Piece>& wanted, Scan& scan)
      : sources_(sources),
        wanted_(wanted),
        source_index_(sources),
        wanted_index_(wanted),
        source_clues_(sources.begin(), sources.end()),
        wanted_clues_(wanted.begin(), wanted.end()),
        scan_(scan),
        used_(std::move(used)),
        matches_(wanted.size()) {}

  // Values go first, and what they decide guides the rest: once `q.weight` is
  // known to come from `qkv.weight`, a `q.bias` of zeros follows it.
  absl::StatusOr<std::vector<std::optional<Match>>> Run() {
    std::vector<bool> tried(wanted_.size());
    for (const Round round : {Round::kOnlyOne, Round::kLinked, Round::kAny}) {
      for (size_t i = 0; i < wanted_.size(); ++i) {
        RETURN_IF_ERROR(scan_.context().Check());
        const auto* all = source_index_.Find(wanted_[i].signature);
        if (tried[i] || all == nullptr) continue;
        if (round == Round::kOnlyOne && all->size() > 1) continue;
        const std::vector<size_t> best = Rank(i, *all);
        if (round == Round::kLinked && !IsLinked(best[0], i)) continue;
        tried[i] = true;
        RETURN_IF_ERROR(Compare(i, best, all->size() > best.size()));
      }
    }
    return std::move(matches_);
  }

  // A source with the same signature as wanted piece `i`, or null.
  const Piece* AnyLike(size_t i) const {
    const auto* all = source_index_.Find(wanted_[i].signature);
    return all == nullptr ? nullptr : &sources_[Rank(i, *all)[0]];
  }

 private:
  enum class Round { kOnlyOne, kLinked, kAny };
  using Link = std::pair<absl::string_view, absl::string_view>;

  Link LinkOf(size_t source, size_t i) const {
    return {source_clues_[source].module, wanted_clues_[i].module};
  }
  bool IsLinked(size_t source, size_t i) const {
    return links_.contains(LinkOf(source, i));
  }

  // The likeliest few of `all` for wanted piece `i`, best first.
  std::vector<size_t> Rank(size_t i, const std::vector<size_t>& all) const {
    // Both models are in natural order, so of very many equal pieces the right
    // one tends to lie as far through its list as this one does.
    const auto& peers = *wanted_index_.Find(wanted_[i].signature);
    const size_t place = absl::c_lower_bound(peers, i) - peers.begin();
    const size_t count = std::min(all.size(), kMostRanked);
    const size_t first =
        (all.size() - count) * place / std::max<size_t>(peers.size() - 1, 1);

    // Each clue that fails sets a bit of the penalty, the weightiest first.
    std::vector<std::pair<int, size_t>> scored;
    scored.reserve(count);
    for (size_t k = first; k < first + count; ++k) {
      const size_t source = all[k];
      const NameClues& clues = source_clues_[source];
      int penalty = 0;
      for (const bool holds :
           {IsLinked(source, i), !used_[source],
            clues.numbers == wanted_clues_[i].numbers,
            clues.parameter == wanted_clues_[i].parameter,
            sources_[source].tensor.shape() == wanted_[i].tensor.shape()}) {
        penalty = 2 * penalty + (holds ? 0 : 1);
      }
      scored.emplace_back(penalty, source);
    }
    std::vector<size_t> best(std::min(count, kMostCompared));
    absl::c_partial_sort(scored, scored.begin() + best.size());
    for (size_t k = 0; k < best.size(); ++k) best[k] = scored[k].second;
    return best;
  }

  // Takes the first of `candidates` that has the bytes of wanted piece `i`.
  absl::Status Compare(size_t i, const std::vector<size_t>& candidates,
                       bool there_are_more) {
    const Piece& wanted = wanted_[i];
    std::optional<Match>& match = matches_[i];
    for (const size_t source : candidates) {
      if (match.has_value() && wanted.uniform) {
        match->alternatives.push_back(source);
        continue;
      }
      ASSIGN_OR_RETURN(std::optional<Arrangement> found,
                       FindArrangement(sources_[source].tensor, wanted.tensor,
                                       wanted.whole->name, scan_));
      if (!found.has_value()) continue;
      if (match.has_value()) {
        match->alternatives.push_back(source);
      } else {
        match = Match{source, *std::move(found)};
      }
    }
    if (!match.has_value()) return absl::OkStatus();
    match->undecided = there_are_more || !match->alternatives.empty() ||
                       match->arrangement.ambiguous || wanted.uniform ||
                       sources_[match->source].uniform;
    used_[match->source] = true;
    if (!match->undecided) links_.insert(LinkOf(match->source, i));
    return absl::OkStatus();
  }

  const std::vector<Piece>& sources_;
  const std::vector<Piece>& wanted_;
  const PieceIndex source_index_;
  const PieceIndex wanted_index_;
  const std::vector<NameClues> source_clues_;
  const std::vector<NameClues> wanted_clues_;
  Scan& scan_;
  std::vector<bool> used_;
  // Pairs of modules, in A and in B, that the values have shown to correspond.
  absl::flat_hash_set<Link> links_;
  std::vector<std::optional<Match>> matches_;
};

// The entries of a report that are more than a difference within tolerance.
class Disagreements {
 public:
  explicit Disagreements(absl::Span<v1::TensorDiff> diffs) {
    for (v1::TensorDiff& diff : diffs) {
      if (diff.kind() != v1::TensorDiff::KIND_WITHIN_TOLERANCE) {
        by_name_[diff.name()] = &diff;
      }
    }
  }

  // Null if the two models agree on `tensor`.
  v1::TensorDiff* Of(const NamedTensor& tensor) const {
    const auto found = by_name_.find(tensor.name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  // A tensor that both models have in one shape is not worth cutting up, which
  // spares two readings of each tensor of a model that was merely trained on.
  bool MayBeFused(const NamedTensor& tensor) const {
    const v1::TensorDiff* diff = Of(tensor);
    return diff != nullptr && diff->kind() != v1::TensorDiff::KIND_VALUES &&
           diff->kind() != v1::TensorDiff::KIND_DTYPE;
  }

 private:
  absl::flat_hash_map<absl::string_view, v1::TensorDiff*> by_name_;
};

// Replaces each piece that has no like among `others` by slices that all have.
absl::Status CutFused(std::vector<Piece>& pieces, const PieceIndex& others,
                      const Disagreements& disagreements, Scan& scan) {
  std::vector<std::vector<Piece>> slices(pieces.size());
  // A tensor whose elements are all the same could be cut anywhere. So those go
  // last, and a bias of zeros is cut where its module's weight was.
  absl::flat_hash_map<absl::string_view, Bounds> bounds_by_module;
  for (const bool uniform : {false, true}) {
    for (size_t i = 0; i < pieces.size(); ++i) {
      const Piece& piece = pieces[i];
      if (piece.uniform != uniform || !disagreements.MayBeFused(*piece.whole)) {
        continue;
      }
      Bounds& bounds = bounds_by_module[ModuleOf(piece)];
      if (uniform && !bounds.empty()) {
        ASSIGN_OR_RETURN(slices[i], CutToMatch(piece, bounds, others, scan));
      }
      if (!slices[i].empty() || others.Find(piece.signature) != nullptr)
        continue;
      ASSIGN_OR_RETURN(slices[i], CutToMatch(piece, {}, others, scan));
      if (uniform || slices[i].empty()) continue;
      bounds = {0};
      for (const Piece& slice : slices[i])
        bounds.push_back(slice.slice->stop());
    }
  }
  std::vector<Piece> wholes = std::exchange(pieces, {});
  for (size_t i = 0; i < wholes.size(); ++i) {
    if (slices[i].empty()) pieces.push_back(std::move(wholes[i]));
    absl::c_move(slices[i], std::back_inserter(pieces));
  }
  return absl::OkStatus();
}

void AddPart(const Match& match, const Piece& wanted,
             const std::vector<Piece>& sources, v1::TensorOrigin& origin) {
  const Piece& source = sources[match.source];
  v1::TensorOrigin::Part& part = *origin.add_parts();
  part.set_name(source.whole->name);
  if (source.slice.has_value()) *part.mutable_slice() = *source.slice;
  for (const int axis : match.arrangement.axes) part.add_axes(axis);
  if (match.arrangement.reshaped) {
    const Shape& shape = wanted.tensor.shape();
    part.mutable_reshape()->mutable_extents()->Add(shape.begin(), shape.end());
  }
  if (wanted.slice.has_value()) origin.set_axis(wanted.slice->axis());
  if (match.undecided) origin.set_undecided(true);
  for (const size_t other : match.alternatives) {
    const std::string& name = sources[other].whole->name;
    if (origin.alternatives_size() < kMostAlternatives && name != part.name() &&
        !absl::c_linear_search(origin.alternatives(), name)) {
      origin.add_alternatives(name);
    }
  }
}

size_t LongestName(const ResolvedView& view) {
  size_t longest = 0;
  for (const NamedTensor& tensor : view.tensors())
    longest = std::max(longest, tensor.name.size());
  return longest;
}

}  // namespace

absl::Status FindOrigins(const ResolvedView& a, const ResolvedView& b,
                         absl::Span<v1::TensorDiff> diffs, Scan& scan) {
  const Disagreements disagreements(diffs);
  // A tensor is read for its signature, and then with its match to check it.
  for (const NamedTensor& tensor : b.tensors()) {
    if (disagreements.Of(tensor) == nullptr) continue;
    scan.Expect(4 * tensor.tensor->size_bytes());
  }
  std::vector<Piece> wanted;
  for (const NamedTensor& tensor : b.tensors()) {
    if (disagreements.Of(tensor) == nullptr) continue;
    ASSIGN_OR_RETURN(Piece piece, WholePiece(tensor, scan));
    wanted.push_back(std::move(piece));
  }
  if (wanted.empty()) return absl::OkStatus();

  const PieceIndex wanted_wholes(wanted);
  std::vector<Piece> sources;
  for (const NamedTensor& tensor : a.tensors()) {
    // One that B has already may still be there a second time, as a tied
    // weight.
    if (disagreements.Of(tensor) == nullptr &&
        !wanted_wholes.CountsOf(tensor.tensor->dtype())
             .contains(tensor.tensor->element_count())) {
      continue;
    }
    ASSIGN_OR_RETURN(Piece piece, WholePiece(tensor, scan));
    sources.push_back(std::move(piece));
  }
  RETURN_IF_ERROR(CutFused(sources, wanted_wholes, disagreements, scan));
  RETURN_IF_ERROR(CutFused(wanted, PieceIndex(sources), disagreements, scan));
  // Each match repeats the names of other tensors: its source, its alternatives
  // and, in a step that copies, its twin.
  RETURN_IF_ERROR(scan.Reserve(
      wanted.size() *
      (512 + (1 + kMostAlternatives) * LongestName(a) + 2 * LongestName(b))));

  std::vector<bool> used(sources.size());
  for (size_t i = 0; i < used.size(); ++i) {
    used[i] = disagreements.Of(*sources[i].whole) == nullptr;
  }
  Matcher matcher(sources, std::move(used), wanted, scan);
  ASSIGN_OR_RETURN(const auto matches, matcher.Run());
  for (size_t i = 0; i < wanted.size(); ++i) {
    v1::TensorDiff& diff = *disagreements.Of(*wanted[i].whole);
    if (matches[i].has_value()) {
      AddPart(*matches[i], wanted[i], sources, *diff.mutable_origin());
    } else if (const Piece* like = matcher.AnyLike(i)) {
      diff.set_reordered_from(like->whole->name);
    }
  }
  // A tensor that was cut has an origin only if every slice has one.
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!matches[i].has_value()) {
      disagreements.Of(*wanted[i].whole)->clear_origin();
    }
  }
  return absl::OkStatus();
}

}  // namespace loadstone::values
