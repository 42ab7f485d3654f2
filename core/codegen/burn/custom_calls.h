#ifndef LOADSTONE_CORE_CODEGEN_BURN_CUSTOM_CALLS_H_
#define LOADSTONE_CORE_CODEGEN_BURN_CUSTOM_CALLS_H_

// Nodes that the crate's user writes, as functions in src/custom.rs. The crate
// has only a template of that file, so that generating it again never replaces
// the user's work.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/program.h"
#include "core/codegen/burn/target.h"
#include "core/graph/ir/ir.h"

namespace loadstone::burn {

inline constexpr char kCustomTemplatePath[] = "src/custom.template.rs";

class Translator;

class CustomCalls {
 public:
  // Both must outlive this.
  CustomCalls(Translator& translator, const graph::Model& model);

  // Nothing if a function can stand for `node`. Otherwise, how the user can
  // make that possible, which is empty if there is no way.
  std::optional<std::string> Obstacle(const graph::Node& node) const;

  // Appends the call for a node that has no obstacle, and whose inputs are
  // defined. `reason` says why it was not translated.
  void Call(const graph::Node& node, absl::string_view reason);

 private:
  bool IsRead(graph::ValueId value) const;
  // Returns the name of the function, which is new unless an equal one exists.
  std::string Declare(const graph::Node& node, CustomFunction function);

  Translator& translator_;
  const std::vector<int> uses_;
  // Places in Program::custom_functions, by operator, opset and signature.
  absl::flat_hash_map<std::string, size_t> declared_;
  absl::flat_hash_map<std::string, int> stem_counts_;
  size_t written_items_ = 0;
};

// The source of a module with these functions, whose bodies panic, ready for
// LayOut().
std::string WriteCustomTemplate(absl::Span<const CustomFunction> functions,
                                Target target);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_CUSTOM_CALLS_H_
