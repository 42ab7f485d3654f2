#include "core/tensor/recipe.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "core/tensor/computation.h"
#include "core/tensor/computed_file.h"
#include "core/tensor/descend.h"

namespace loadstone {
namespace {

// Sink() moves a new selection down through at most this many nodes. Fill()
// takes it the rest of the way, so this bounds only the cost of building.
constexpr int kMostLevelsSunk = 8;
// Nested joins are flattened, which copies their parts, up to this many.
constexpr size_t kMostPartsFlattened = 64;
// What a computation adds to a recipe's depth.
constexpr int kComputationDepth = 32;

int64_t SpreadOf(const Recipe::Strided& strided) {
  const BoxAxis* densest = nullptr;
  for (const BoxAxis& axis : strided.box.axes) {
    if (axis.in_stride == 0) continue;
    if (densest == nullptr || axis.in_stride <= densest->in_stride) {
      densest = &axis;
    }
  }
  return densest != nullptr && densest->out_stride > 1
             ? densest->out_stride
             : strided.source->spread();
}

// Makes the recipe for the elements that `box` picks from `source`. The box is
// moved down through at most `levels` nodes, since a selection that lies next
// to the stored bytes often merges with them or with another selection.
Recipe Sink(const RecipePtr& source, Box box, int levels) {
  const int64_t count = box.element_count();
  if (box.IsRun() && count == source->element_count()) return *source;

  const auto on_top = [&]() -> Recipe {
    return {source->dtype(), count, Recipe::Strided{source, std::move(box)}};
  };
  const auto descend = [&](const auto& node) {
    if (levels == 0) return on_top();
    Box lower = box;
    bool whole = true;
    const RecipePtr& below =
        Descend(node, lower, [&whole](const Box&) { whole = false; });
    return whole ? Sink(below, std::move(lower), levels - 1) : on_top();
  };
  return source->Visit(
      [&](const Recipe::Stored& stored) -> Recipe {
        const int64_t first_bit = box.in_offset * BitWidth(source->dtype());
        if (!box.IsRun() || first_bit % 8 != 0) return on_top();
        return {source->dtype(), count,
                Recipe::Stored{stored.file, stored.offset + first_bit / 8}};
      },
      [&](const Recipe::Converted& converted) {
        if (levels == 0) return on_top();
        return Recipe::MakeConverted(
            std::make_shared<const Recipe>(
                Sink(converted.source, std::move(box), levels - 1)),
            converted.conversion);
      },
      [&](const Recipe::Strided& strided) { return descend(strided); },
      [&](const Recipe::Join& join) { return descend(join); },
      [&](const Recipe::Computed&) { return on_top(); });
}

using RecipePair = std::pair<const Recipe*, const Recipe*>;

// Compares the top nodes of two recipes, and adds to `sources` the pairs of
// their sources that must be equal too.
bool TopsMatch(const Recipe& a, const Recipe& b,
               std::vector<RecipePair>& sources) {
  if (a.hash() != b.hash() || a.dtype() != b.dtype() ||
      a.element_count() != b.element_count()) {
    return false;
  }
  return a.Visit(
      [&](const Recipe::Stored& x) {
        const auto* y = b.As<Recipe::Stored>();
        return y != nullptr && x.file == y->file && x.offset == y->offset;
      },
      [&](const Recipe::Strided& x) {
        const auto* y = b.As<Recipe::Strided>();
        if (y == nullptr || x.box != y->box) return false;
        sources.emplace_back(x.source.get(), y->source.get());
        return true;
      },
      [&](const Recipe::Converted& x) {
        const auto* y = b.As<Recipe::Converted>();
        if (y == nullptr || x.conversion != y->conversion) return false;
        sources.emplace_back(x.source.get(), y->source.get());
        return true;
      },
      [&](const Recipe::Join& x) {
        const auto* y = b.As<Recipe::Join>();
        if (y == nullptr || x.row_length != y->row_length ||
            x.parts->size() != y->parts->size()) {
          return false;
        }
        if (x.parts == y->parts) return true;
        for (size_t i = 0; i < x.parts->size(); ++i) {
          sources.emplace_back((*x.parts)[i].source.get(),
                               (*y->parts)[i].source.get());
        }
        return true;
      },
      [&](const Recipe::Computed& x) {
        const auto* y = b.As<Recipe::Computed>();
        if (y == nullptr) return false;
        const Computation::Description& p = x.computation->description();
        const Computation::Description& q = y->computation->description();
        if (p.formula != q.formula || p.columns != q.columns ||
            p.granule_rows != q.granule_rows ||
            p.granule_columns != q.granule_columns ||
            p.inputs.size() != q.inputs.size()) {
          return false;
        }
        for (size_t i = 0; i < p.inputs.size(); ++i) {
          if (p.inputs[i].shape() != q.inputs[i].shape()) return false;
          sources.emplace_back(&p.inputs[i].recipe(), &q.inputs[i].recipe());
        }
        return true;
      });
}

}  // namespace

Recipe::Recipe(DataType dtype, int64_t element_count, Node node)
    : dtype_(dtype), element_count_(element_count), node_(std::move(node)) {
  Visit(
      [&](const Stored& stored) {
        is_remote_ = stored.file != nullptr && stored.file->is_remote();
        hash_ = absl::HashOf(stored.file.get(), stored.offset, dtype,
                             element_count);
      },
      [&](const Strided& strided) {
        depth_ = strided.source->depth() + 1;
        spread_ = SpreadOf(strided);
        cost_ = strided.source->cost();
        is_remote_ = strided.source->is_remote();
        hash_ = absl::HashOf(strided.source->hash(), strided.box.in_offset,
                             strided.box.axes);
      },
      [&](const Converted& converted) {
        depth_ = converted.source->depth() + 1;
        spread_ = converted.source->spread();
        cost_ = converted.source->cost();
        is_remote_ = converted.source->is_remote();
        hash_ = absl::HashOf(converted.source->hash(),
                             converted.conversion.kind, dtype);
      },
      [&](const Join& join) {
        hash_ = join.row_length;
        for (const Join::Part& part : *join.parts) {
          depth_ = std::max(depth_, part.source->depth() + 1);
          const int64_t spread = part.source->spread();
          spread_ = std::max(spread_, spread / part.length * join.row_length +
                                          spread % part.length);
          cost_ = std::max(cost_, part.source->cost());
          is_remote_ |= part.source->is_remote();
          hash_ = absl::HashOf(hash_, part.source->hash());
        }
      },
      [&](const Computed& computed) {
        const Computation::Description& matrix =
            computed.computation->description();
        hash_ = absl::HashOf(matrix.formula, dtype, element_count);
        cost_ = matrix.cost;
        for (const LazyTensor& input : matrix.inputs) {
          const Recipe& source = input.recipe();
          depth_ = std::max(depth_, source.depth() + kComputationDepth);
          cost_ += source.cost();
          is_remote_ |= source.is_remote();
          hash_ = absl::HashOf(hash_, source.hash());
          // A transposed input is read best in bands, and so is this.
          if (source.element_count() == element_count) {
            spread_ = std::max(spread_, source.spread());
          }
        }
        // A kept element is computed once, however many read it.
        if (matrix.kept) cost_ = 1;
      });
  spread_ = std::min(spread_, element_count);
}

Recipe Recipe::MakeStrided(const RecipePtr& source, Box box) {
  return Sink(source, std::move(box), kMostLevelsSunk);
}

Recipe Recipe::MakeConverted(RecipePtr source, Conversion conversion) {
  const int64_t count = source->element_count();
  if (count == 0) return Empty(conversion.to);
  return {conversion.to, count, Converted{std::move(source), conversion}};
}

Recipe Recipe::MakeJoin(absl::Span<const RecipePtr> sources, int64_t rows) {
  if (sources.size() == 1) return *sources[0];
  std::vector<Join::Part> parts;
  int64_t row_length = 0;
  const auto append = [&](const RecipePtr& source) {
    parts.push_back({source, row_length, source->element_count() / rows});
    row_length += parts.back().length;
  };
  for (const RecipePtr& source : sources) {
    const auto* inner = source->As<Join>();
    if (inner != nullptr &&
        inner->row_length == source->element_count() / rows &&
        parts.size() + inner->parts->size() <= kMostPartsFlattened) {
      for (const Join::Part& part : *inner->parts) append(part.source);
    } else {
      append(source);
    }
  }
  return {sources[0]->dtype(), rows * row_length,
          Join{row_length, std::make_shared<const std::vector<Join::Part>>(
                               std::move(parts))}};
}

Recipe Recipe::MakeComputed(std::shared_ptr<const Computation> computation) {
  const Computation::Description& matrix = computation->description();
  auto result =
      std::make_shared<const Recipe>(matrix.dtype, matrix.rows * matrix.columns,
                                     Stored{MakeComputedFile(computation), 0});
  return {matrix.dtype, matrix.rows * matrix.columns,
          Computed{std::move(computation), std::move(result)}};
}

bool Recipe::operator==(const Recipe& other) const {
  std::vector<RecipePair> pending;
  if (!TopsMatch(*this, other, pending)) return false;
  // Compare each pair once, as there can be exponentially many paths to a
  // shared source.
  absl::flat_hash_set<RecipePair> seen;
  while (!pending.empty()) {
    const RecipePair pair = pending.back();
    pending.pop_back();
    if (pair.first == pair.second || !seen.insert(pair).second) continue;
    if (!TopsMatch(*pair.first, *pair.second, pending)) return false;
  }
  return true;
}

}  // namespace loadstone
