#ifndef LOADSTONE_CORE_GRAPH_IR_SCHEMA_H_
#define LOADSTONE_CORE_GRAPH_IR_SCHEMA_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/graph/ir/ir.h"

namespace loadstone::graph {

// The inputs or the outputs of an operator.
struct Slots {
  // Whether slot `i` must hold a value, if the node has that many.
  bool IsRequired(size_t i) const;
  size_t min_count() const;
  size_t max_count() const;

  // A letter a slot: R required, o optional, + one or more, * any number.
  absl::string_view letters;
};

struct AttributeSpec {
  absl::string_view name;
  // The alternative of Attribute::Data that it holds.
  size_t kind;
  bool required;
  // The operator's first version lacks it.
  bool added_later = false;
};

// The signature that an operator has from one opset until the next change.
struct Schema {
  const AttributeSpec* FindAttribute(absl::string_view name) const;
  const Attribute* FindDefault(absl::string_view name) const;
  // Whether `attribute` says no more than its absence would.
  bool IsDefault(const Attribute& attribute) const;

  int since;
  Slots inputs;
  Slots outputs;
  std::vector<AttributeSpec> attributes;
  std::vector<Attribute> defaults;
};

// The operator's signature at `opset`. Null if it did not exist then.
const Schema* FindSchema(absl::string_view domain, absl::string_view op_type,
                         int opset);

// Binds `node` to the schema of its effective opset and adds the defaults.
void MakeCurrent(Node& node);

// The newest version of `domain` that we know; 0 for an unknown domain.
int NewestOpset(absl::string_view domain);

// "an integer", "a list of floats": the name of an Attribute::Data alternative.
absl::string_view AttributeKindName(size_t kind);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_SCHEMA_H_
