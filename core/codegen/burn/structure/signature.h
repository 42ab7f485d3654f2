#ifndef LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_SIGNATURE_H_
#define LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_SIGNATURE_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/program.h"
#include "core/codegen/burn/structure/assembly.h"
#include "core/codegen/burn/structure/identifiers.h"

namespace loadstone::burn {

// The list that `port` is in if its fellows fit, as "past" for "past.0.key".
// Empty if it has no number, or is one of too few inputs or outputs.
absl::string_view ListNameOf(const Port& port, size_t port_count);

// One input or output, or a list of numbered ones such as "past.0.key",
// "past.0.value", "past.1.key" and so on.
struct PortGroup {
  bool is_list() const { return items.size() > 1; }
  std::string Type() const;
  // An item of a list from the code of its members, or a pattern for one.
  std::string Item(absl::Span<const std::string> values) const;

  std::string name;
  // By number, then by member.
  std::vector<std::vector<const Port*>> items;
  // Whether the model fixes the same extents for each item.
  bool has_equal_extents = true;
  // Empty unless an item is a struct. `labels` stand for the members in code.
  std::vector<std::string> members;
  std::vector<std::string> labels;
  std::string item_type;
  // What holds an input.
  std::string variable;
  // The runs of an output's items that loops collect, by their first item.
  struct Collected {
    std::string variable;
    size_t count;
  };
  std::map<size_t, Collected> collected;
};

// Where a tensor stands in a list.
struct ListPlace {
  PortGroup* list;
  size_t index;
  size_t member;
};

// What the model's `forward` takes and returns. Up to four inputs are its
// parameters, and up to four outputs a tuple. Of more, numbered ones become
// lists, and if there are still more they become the struct Inputs or Outputs.
class Signature {
 public:
  // The outputs count as readers in `assembly`, which must outlive this.
  explicit Signature(Assembly& assembly);

  // Null unless `variable` is an item, or a member of one, of such a list.
  const ListPlace* FindInput(absl::string_view variable) const;
  const ListPlace* FindOutput(absl::string_view variable) const;
  // The new variable that a loop must fill with `count` items of `list`, from
  // the `first` on.
  std::string Collect(PortGroup& list, size_t first, size_t count);

  // Gives `forward` its parameters, result and first statements. Those are made
  // from `prologue`, which checks and casts each input by itself.
  void Open(std::vector<Statement> prologue, Function& forward);
  // For after the variables were named.
  std::vector<std::string> Documentation(const Spellings& spellings) const;
  // The source of the structs.
  std::string Declarations() const;

 private:
  struct Side {
    std::vector<PortGroup> groups;
    absl::flat_hash_map<std::string, ListPlace> places;
  };

  void Gather(absl::Span<const Port> ports, bool are_inputs, Side& side);
  void NameItemType(PortGroup& list);
  std::string Label(absl::string_view identifier);
  void AdmitList(const PortGroup& list, Block checks, Block& body);
  std::string Result(const PortGroup& group) const;

  Assembly& assembly_;
  Side inputs_;
  Side outputs_;
  absl::flat_hash_map<const Port*, Step> output_reads_;
  // By the source of their members, so that a cache that comes out can go in.
  absl::flat_hash_map<std::string, std::string> item_types_;
  std::string item_declarations_;
};

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_STRUCTURE_SIGNATURE_H_
