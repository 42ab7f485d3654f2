#ifndef LOADSTONE_CORE_CODEGEN_BURN_PROGRAM_H_
#define LOADSTONE_CORE_CODEGEN_BURN_PROGRAM_H_

// A model as Rust statements, before it is cut into modules.
//
// Emitters write plain text, in which variables and fields go by their bare
// names, with no thought for ownership or layout. Later steps read that text
// again to find the names in it (Tokenize() in rust_text.h). That is sound
// without a Rust parser, because every variable and field has a unique name,
// and text from the model file appears only in comments. The steps are:
//
// 1. RemoveUnread() drops the statements that nothing reads.
// 2. Partition() cuts a long function into modules; or, for Burn 0.22,
//    Structure() gives it the model's own modules and names.
// 3. WriteForward() adds `let`, `.clone()` and `self.`.
// 4. LayOut() indents and breaks lines.
// 5. HelperSet and Imports() add the helpers and `use` lines that the text
//    needs.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "core/graph/ir/ir.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::burn {

// In a statement's code, stands for the next of its `blocks`, as in "if c {\n@}
// else {\n@}".
inline constexpr char kBlockMark = '@';
// Precedes a variable that the code itself binds, as in "for #i in 0..n".
inline constexpr char kBindingMark = '#';

// The variable that holds a reference to the device.
inline constexpr absl::string_view kDeviceVariable = "device";

struct Block;

struct Statement {
  // What a `let` binds. A statement that binds nothing runs for its effect.
  std::vector<std::string> names;
  // Whether several names take an array apart, and not a tuple.
  bool from_array = false;
  // Whether the `let` spells out the type.
  bool annotated = false;
  // Whether `code` is whole statements, which bind `names` by kBindingMark.
  bool is_verbatim = false;
  std::string code;
  std::vector<Block> blocks;
  // What it was written for, if that is a node.
  const graph::Node* node = nullptr;
};

struct Block {
  std::vector<Statement> statements;
  // The last lines: a value, or whole statements.
  std::string ending;
  // Whether it is the body of a loop.
  bool repeats = false;
  // Variables from outside that each iteration consumes and assigns anew.
  std::vector<std::string> carried;
};

struct Variable {
  std::string type;
  bool is_copy = false;
  // How many loops lie around its binding.
  int loop_depth = 0;
};

struct Weight {
  // Its path below the field, such as "bias"; empty for the field itself.
  std::string member;
  LazyTensor tensor;
  // Its type once it is loaded, which may be wider than that of `tensor`.
  DataType dtype;
};

// A layer or a tensor constant.
struct Field {
  std::string name;
  std::string type;
  std::string initializer;
  // What the file calls it. Untrusted.
  std::string original_name;
  std::vector<Weight> weights;
};

struct Function {
  std::vector<std::string> parameters;
  std::vector<std::string> result_types;
  Block body;
};

// A struct that derives Module.
struct Module {
  // For Burn 0.21, the field of Model that holds a part, such as "part1".
  std::string name;
  std::string type;
  // The first of the model's own modules that it stands for, and their count.
  std::string scope;
  size_t instances = 0;
  // Indices into Program::fields.
  std::vector<size_t> fields;
  Function forward;
  // The names that its fields and variables have in the source, if they differ.
  absl::flat_hash_map<std::string, std::string> spellings;
  // Model has all the weights, each with its whole path as the member.
  std::vector<Weight> weights;
};

// An input or output of the model.
struct Port {
  // Untrusted.
  std::string original_name;
  // Its type in the model, ready for a comment.
  std::string description;
  // Its variable, or for an output any expression, and the type of that.
  std::string code;
  std::string type;
  // False for a number or a sequence.
  bool is_tensor = false;
  DataType dtype = DATA_TYPE_UNSPECIFIED;
  std::vector<int64_t> dims;
};

// A function that the user writes, for the nodes of one operator that have the
// same types and the same names of attributes.
struct CustomFunction {
  std::string name;
  // The lines of its comment.
  std::vector<std::string> documentation;
  // From the opening bracket of its parameters to the end of its result type.
  std::string signature;
};

struct Program {
  const Field* FindField(absl::string_view name) const {
    const auto found = field_index.find(name);
    return found == field_index.end() ? nullptr : &fields[found->second];
  }

  Function forward;
  // How many of the first statements check and prepare the inputs.
  size_t prologue_size = 0;
  // The lines of forward's comment.
  std::vector<std::string> documentation;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // The source of the structs that `forward` takes and returns.
  std::string declarations;
  // For any module to use: those structs that are items of lists, and the names
  // that the members of all have in the source.
  std::vector<std::string> item_types;
  absl::flat_hash_map<std::string, std::string> member_spellings;
  // Variables and fields have names of their own across the program.
  absl::flat_hash_map<std::string, Variable> variables;
  std::vector<Field> fields;
  absl::flat_hash_map<std::string, size_t> field_index;
  std::vector<CustomFunction> custom_functions;
};

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_PROGRAM_H_
