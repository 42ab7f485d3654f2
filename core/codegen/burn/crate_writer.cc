#include "core/codegen/burn/crate_writer.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/codegen/burn/block_writer.h"
#include "core/codegen/burn/custom_calls.h"
#include "core/codegen/burn/helper_library.h"
#include "core/codegen/burn/lints.h"
#include "core/codegen/burn/respell.h"
#include "core/codegen/burn/rust_layout.h"
#include "core/codegen/burn/rust_text.h"
#include "core/codegen/burn/structure/identifiers.h"
#include "core/codegen/burn/term.h"

namespace loadstone::burn {

namespace {

constexpr absl::string_view kManifest = R"([package]
name = "$0"
version = "0.1.0"
edition = "2024"
rust-version = "$2"

[dependencies]
burn = { version = "$1", default-features = false, features = ["std", "flex"] }
burn-store = { version = "$1", default-features = false, features = [$3] }
)";

absl::string_view BurnVersion(Target target) {
  return target == Target::kBurn021 ? "0.21" : "0.22";
}

std::string Manifest(absl::string_view crate_name, Target target) {
  const bool is_021 = target == Target::kBurn021;
  return Code(kManifest, crate_name, BurnVersion(target),
              is_021 ? "1.92" : "1.95",
              is_021 ? R"("std", "burnpack")" : R"("std")");
}

constexpr absl::string_view kLoaders = R"(
/// Loads the weights from a Burnpack file, such as this crate's `$0`.
pub fn from_file(path: impl AsRef<Path>, device: &B::Device) -> Result<Self, BurnpackError> {
Self::load(BurnpackStore::from_file(path).auto_extension(false), device)
}

/// Loads the weights from the contents of a Burnpack file.
pub fn from_bytes(bytes: &[u8], device: &B::Device) -> Result<Self, BurnpackError> {
let bytes = Bytes::from_bytes_vec(bytes.to_vec());
Self::load(BurnpackStore::from_bytes(Some(bytes)), device)
}

fn load(mut store: BurnpackStore, device: &B::Device) -> Result<Self, BurnpackError> {
let mut model = Self::new(device);
model.load_from(&mut store)?;
Ok($1)
}
)";

// The fields of a struct and how `new` fills them.
struct Members {
  void Add(absl::string_view name, absl::string_view type,
           absl::string_view initializer) {
    absl::StrAppend(&declarations, name, ": ", type, ",\n");
    absl::StrAppend(&initializers, name, ": ", initializer, ",\n");
  }

  std::string declarations;
  std::string initializers;
};

bool Mentions(absl::string_view code, absl::string_view name) {
  return absl::c_any_of(Tokenize(code),
                        [&](const Token& token) { return token.name == name; });
}

// Without its extension.
std::string FileName(const Module& module) {
  return Identifier(module.type, "block");
}

// Whether a comment with the file's name for `field` would tell something that
// its name in `module` does not, and that holds for each of its instances.
bool NeedsOriginalName(const Module& module, const Field& field) {
  const auto spelling = module.spellings.find(field.name);
  return !field.original_name.empty() && module.instances <= 1 &&
         (spelling == module.spellings.end() ||
          !absl::StrContains(SnakeCase(field.original_name), spelling->second));
}

std::string Purpose(const Module& module) {
  if (module.scope.empty() || absl::StartsWith(module.type, "Part")) {
    return "A run of the model's nodes.";
  }
  return module.instances == 1 ? Code("The model's `$0`.", module.scope)
                               : Code("The model's `$0`, and $1 more like it.",
                                      module.scope, module.instances - 1);
}

// Those of `module`, and of the members of structs that its `code` names.
Spellings SpellingsIn(absl::string_view code, const Program& program,
                      const Module& module) {
  Spellings spellings = module.spellings;
  for (const Token& token : Tokenize(code)) {
    const auto member = program.member_spellings.find(token.name);
    if (member != program.member_spellings.end()) spellings.insert(*member);
  }
  return spellings;
}

// A struct, its `new`, `more_methods` and its `forward`.
std::string WriteModule(Target target, const Program& program,
                        const Module& module, absl::Span<const Module> parts,
                        absl::string_view more_methods) {
  Members members;
  NameSet own_fields;
  for (const size_t index : module.fields) {
    const Field& field = program.fields[index];
    if (NeedsOriginalName(module, field)) {
      members.declarations +=
          Code("/// $0\n", CommentText(field.original_name));
    }
    members.Add(field.name, field.type, field.initializer);
    own_fields.insert(field.name);
  }
  for (const Module& part : parts) {
    if (part.name.empty()) continue;
    const std::string type = Code("$0::$1", part.name, part.type);
    members.Add(part.name, type + "<B>", type + "::new(device)");
  }
  std::string forward = WriteForward(program, module.forward, own_fields);
  if (target != Target::kBurn021) {
    forward = LintAllowances(forward) + forward;
  } else if (!Mentions(members.declarations, "B")) {
    members.Add("backend", "PhantomData<B>", "PhantomData");
  }
  if (absl::StrContains(forward, "self.device")) {
    members.declarations += "#[module(skip)]\n";
    members.Add("device", "B::Device", "device.clone()");
  }
  const std::string code =
      Code(R"(#[derive(Module, Debug)]
pub struct $0<B: Backend> {
$1}

impl<B: Backend> $0<B> {
/// Builds the layers, with untrained weights.
pub fn new($2device: &B::Device) -> Self {
Self {
$3}
}
$4
$5}
)",
           module.type, members.declarations,
           Mentions(members.initializers, "device") ? "" : "_",
           members.initializers, more_methods, forward);
  return Rename(Respell(code, target), SpellingsIn(code, program, module));
}

// A function from a weight's path to its type.
std::string WriteTypeLookup(const std::map<std::string, DataType>& types) {
  std::map<DataType, size_t> counts;
  for (const auto& [path, dtype] : types) ++counts[dtype];
  const DataType usual =
      absl::c_max_element(counts, [](const auto& a, const auto& b) {
        return a.second < b.second;
      })->first;
  if (counts.size() == 1) return Code("|_| $0", BurnDType(usual));
  std::string text = "|path| match path {\n";
  for (const auto& [path, dtype] : types) {
    if (dtype != usual) text += Code("\"$0\" => $1,\n", path, BurnDType(dtype));
  }
  return Code("$0_ => $1,\n}", text, BurnDType(usual));
}

std::string WriteModel(Target target, const Program& program,
                       absl::Span<const Module> modules,
                       const std::map<std::string, DataType>& float_types) {
  std::string loaders = Code(
      kLoaders, kWeightsPath,
      float_types.empty()
          ? "model"
          : Code("ops::cast_weights(model, $0)", WriteTypeLookup(float_types)));
  for (const std::string& line : program.documentation) {
    absl::StrAppend(&loaders, "\n///", line.empty() ? "" : " ", line);
  }
  return program.declarations +
         "/// The model: load it with [`Model::from_file`], run it with "
         "[`Model::forward`].\n" +
         WriteModule(target, program, modules[0], modules.subspan(1), loaders);
}

OutputFile TextFile(std::string path, std::string text) {
  OutputFile file(std::move(path));
  file.AppendBytes(std::move(text));
  return file;
}

}  // namespace

absl::StatusOr<std::vector<OutputFile>> WriteSources(
    absl::string_view crate_name, Target target, const Program& program,
    absl::Span<const Module> modules,
    const std::map<std::string, DataType>& float_types,
    const Context& context) {
  std::vector<OutputFile> files = {
      TextFile("Cargo.toml", Manifest(crate_name, target))};
  const auto add_laid_out = [&](std::string path,
                                absl::string_view source) -> absl::Status {
    ASSIGN_OR_RETURN(std::string text, LayOut(source, context));
    files.push_back(TextFile(std::move(path), std::move(text)));
    return absl::OkStatus();
  };
  const std::string model = WriteModel(target, program, modules, float_types);
  HelperSet helpers(target);
  helpers.AddUsedBy(model);
  // Crates for Burn 0.21 name a part by its path.
  absl::flat_hash_map<std::string, std::string> own_types;
  for (const Module& part : modules.subspan(1)) {
    if (part.name.empty()) own_types[part.type] = FileName(part);
  }
  const std::string model_imports =
      Imports(model, target, FileRole::kRoot, own_types);
  for (const std::string& type : program.item_types) own_types[type] = "";
  std::string submodules;
  for (const Module& part : modules.subspan(1)) {
    RETURN_IF_ERROR(ExpectMemory(WorkingBytes(part.forward.body), context));
    const std::string code = WriteModule(target, program, part, {}, "");
    helpers.AddUsedBy(code);
    submodules += Code("mod $0;\n", FileName(part));
    auto own = own_types.extract(part.type);
    RETURN_IF_ERROR(
        add_laid_out(Code("src/$0.rs", FileName(part)),
                     Code("$0\n/// $1\n$2",
                          Imports(code, target, FileRole::kPart, own_types),
                          Purpose(part), code)));
    own_types.insert(std::move(own));
  }
  if (!program.custom_functions.empty()) {
    // The blank line keeps other modules from being sorted under the comment.
    submodules =
        Code("// You write this module, starting from $0.\nmod custom;\n\n$1",
             kCustomTemplatePath, submodules);
    RETURN_IF_ERROR(
        add_laid_out(kCustomTemplatePath,
                     WriteCustomTemplate(program.custom_functions, target)));
  }
  if (!helpers.empty()) {
    const std::string code = helpers.Source();
    std::string imports = Imports(code, target, FileRole::kHelpers);
    if (!imports.empty()) {
      ASSIGN_OR_RETURN(imports, LayOut(imports, context));
      imports += "\n";
    }
    submodules = "mod ops;\n" + submodules;
    files.push_back(TextFile(
        "src/ops.rs",
        Code("//! What the model needs of ONNX's operators beyond Burn's "
             "own.\n\n$0$1",
             imports, code)));
  }
  RETURN_IF_ERROR(add_laid_out(
      "src/lib.rs", Code("//! An ONNX model for Burn $4, generated by "
                         "Loadstone.\n\n$0$1$2\n$3",
                         submodules, submodules.empty() ? "" : "\n",
                         model_imports, model, BurnVersion(target))));
  // It comes second, though it was written last.
  std::rotate(files.begin() + 1, files.end() - 1, files.end());
  return files;
}

}  // namespace loadstone::burn
