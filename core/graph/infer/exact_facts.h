#ifndef LOADSTONE_CORE_GRAPH_INFER_EXACT_FACTS_H_
#define LOADSTONE_CORE_GRAPH_INFER_EXACT_FACTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/graph/infer/facts/fact.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph {

// What holds of the main graph's values in every run that succeeds, empty
// tensors included. Nodes may be rewritten by these facts.
//
// Propagate() makes assumptions that give readers better types, such as that an
// extent given to Reshape is not 0. These facts assume only that an extent
// which is cast to I32 fits it, and take no name from the file: each free axis
// of each input is an unknown of its own. They also hold what a node's success
// proves of its operands.
//
// Not thread-safe, even when const.
class ExactFacts {
 public:
  // `model` has its types.
  static absl::StatusOr<ExactFacts> Infer(const Model& model,
                                          const Context& context);

  // Nothing is known of kAbsent, nor of a value that was added later.
  const ops::Fact& Of(ValueId id) const;
  // The elements of a short tensor of integers, if those were tracked.
  std::optional<ops::Extents> Integers(ValueId id) const;

  // Equal for two integers only if they are equal. `integer` is known().
  std::string Key(const ops::Expr& integer) const;
  bool AreEqual(const ops::Expr& a, const ops::Expr& b) const;
  bool AreEqual(const ops::Extents& a, const ops::Extents& b) const;
  bool IsPositive(const ops::Expr& integer) const;

 private:
  class Sweeper;

  void NoteEqual(const ops::Expr& a, const ops::Expr& b);
  void NotePositive(const ops::Expr& integer);

  std::vector<ops::Fact> facts_;
  // The texts of formulas.
  absl::flat_hash_set<std::string> positive_;
  // A union-find forest over such texts. Key() shortens its paths.
  mutable absl::flat_hash_map<std::string, std::string> parents_;
};

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_INFER_EXACT_FACTS_H_
