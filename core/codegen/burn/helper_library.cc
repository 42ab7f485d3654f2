#include "core/codegen/burn/helper_library.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/respell.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

constexpr absl::string_view kHelperSource =
#include "helper_source.inc"
    ;

constexpr absl::string_view kHelperSource022 =
#include "helper_source_0_22.inc"
    ;

struct Library {
  // Adds the items of `source`, in the place of any that have their names.
  void Add(absl::string_view source, Target target) {
    absl::string_view rest = absl::StripLeadingAsciiWhitespace(source);
    while (!rest.empty()) {
      const size_t end = std::min(rest.find("\n\n///"), rest.size() - 1);
      const absl::string_view item = rest.substr(0, end + 1);
      const std::vector<Token> tokens = Tokenize(item);
      const auto keyword = absl::c_find_if(tokens, [](const Token& token) {
        return token.name == "fn" || token.name == "struct" ||
               token.name == "trait";
      });
      const auto [entry, added] =
          index.try_emplace(keyword[1].name, items.size());
      if (added) items.emplace_back();
      items[entry->second] = RespellHelper(item, target);
      rest = absl::StripLeadingAsciiWhitespace(rest.substr(end));
    }
  }

  std::vector<std::string> items;
  absl::flat_hash_map<absl::string_view, size_t> index;
};

const Library& Helpers(Target target) {
  const auto parse = [](Target release) {
    auto* library = new Library;
    library->Add(kHelperSource, release);
    if (release == Target::kBurn022) library->Add(kHelperSource022, release);
    return library;
  };
  static const Library* const for_021 = parse(Target::kBurn021);
  static const Library* const for_022 = parse(Target::kBurn022);
  return target == Target::kBurn021 ? *for_021 : *for_022;
}

// The helpers' one extension trait and its method.
constexpr absl::string_view kExtensionTrait = "InsertAxes";
constexpr absl::string_view kExtensionMethod = "insert_axes";

// A module, and the names that can be imported from it.
using Exports = std::pair<absl::string_view, absl::string_view>;

constexpr Exports kSharedExports[] = {
    {"burn::module", "Initializer Module ModuleMapper Param ParamId Parameter"},
    {"burn::nn",
     "BatchNorm BatchNormConfig Embedding EmbeddingConfig GroupNorm "
     "GroupNormConfig InstanceNorm InstanceNormConfig LayerNorm "
     "LayerNormConfig Linear LinearConfig PaddingConfig1d PaddingConfig2d "
     "PaddingConfig3d RmsNorm RmsNormConfig"},
    {"burn::nn::conv",
     "Conv1d Conv1dConfig Conv2d Conv2dConfig Conv3d Conv3dConfig "
     "ConvTranspose1d ConvTranspose1dConfig ConvTranspose2d "
     "ConvTranspose2dConfig ConvTranspose3d ConvTranspose3dConfig"},
    {"burn::nn::pool",
     "AvgPool1d AvgPool1dConfig AvgPool2d AvgPool2dConfig MaxPool1d "
     "MaxPool1dConfig MaxPool2d MaxPool2dConfig"},
    {"burn::tensor",
     "Bool Bytes DType Distribution Element ElementConversion FloatDType "
     "IndexingUpdateOp Int IntDType Shape Tensor TensorCreationOptions "
     "TensorData activation module"},
    {"burn::tensor::ops", "ConvOptions ConvTransposeOptions DeformConvOptions"},
    {"burn_store", "BurnpackStore ModuleSnapshot"},
    {"core::marker", "PhantomData"},
    {"std::path", "Path"},
};
constexpr Exports kExports021[] = {
    {"burn::tensor", "BasicOps Numeric"},
    {"burn::tensor::backend", "Backend"},
    {"burn_store", "BurnpackError"},
};
// The crate exports that error in turn, so that its user can name it without
// depending on burn-store.
constexpr absl::string_view kErrorModule022 = "burn_store::burn_pack";
constexpr Exports kExports022[] = {
    {"burn::tensor", "Device"},
    {"burn::tensor::kind", "Basic Numeric"},
    {kErrorModule022, "BurnpackError"},
};

using OriginTable = absl::flat_hash_map<absl::string_view, absl::string_view>;

// The module that each importable name comes from.
const OriginTable& Origins(Target target) {
  const auto make = [](absl::Span<const Exports> own) {
    auto* table = new OriginTable;
    for (const auto exports : {absl::MakeConstSpan(kSharedExports), own}) {
      for (const auto& [path, names] : exports) {
        for (const absl::string_view name : absl::StrSplit(names, ' ')) {
          (*table)[name] = path;
        }
      }
    }
    return table;
  };
  static const OriginTable* const for_021 = make(kExports021);
  static const OriginTable* const for_022 = make(kExports022);
  return target == Target::kBurn021 ? *for_021 : *for_022;
}

// How a `use` line brings in `name`.
absl::string_view ImportOf(absl::string_view name, Target target) {
  return name == "BurnpackError" && target == Target::kBurn022
             ? "Error as BurnpackError"
             : name;
}

bool StartsPath(absl::string_view code, const Token& token) {
  return code.substr(token.offset + token.name.size(), 2) == "::";
}

// Whether `token` calls `method`, and is no field or variable of that name.
bool Calls(absl::string_view code, const Token& token,
           absl::string_view method) {
  return token.name == method &&
         (StartsPath(code, token) ||
          code.substr(token.offset + method.size(), 1) == "(");
}

}  // namespace

void HelperSet::AddUsedBy(absl::string_view code) {
  absl::string_view previous;
  for (const Token& token : Tokenize(code)) {
    if (Calls(code, token, kExtensionMethod)) Add(kExtensionTrait);
    if (previous == "ops" && token.after == Token::After::kColons) {
      Add(token.name);
    }
    previous = token.name;
  }
}

void HelperSet::Add(absl::string_view name) {
  const auto found = Helpers(target_).index.find(name);
  if (found == Helpers(target_).index.end() ||
      !used_.insert(found->second).second) {
    return;
  }
  for (const Token& token : Tokenize(Helpers(target_).items[found->second])) {
    if (token.name == kExtensionMethod) Add(kExtensionTrait);
    if (token.after == Token::After::kNothing) Add(token.name);
  }
}

std::string HelperSet::Source() const {
  return absl::StrJoin(used_, "\n", [&](std::string* out, size_t item) {
    absl::StrAppend(out, Helpers(target_).items[item]);
  });
}

bool IsImportable(absl::string_view name) {
  return name == kExtensionTrait || Origins(Target::kBurn022).contains(name);
}

std::string Imports(
    absl::string_view code, Target target, FileRole role,
    const absl::flat_hash_map<std::string, std::string>& own_types) {
  const std::string root = role == FileRole::kRoot ? "self" : "super";
  const std::string helpers = root + "::ops";
  std::map<std::string, std::set<absl::string_view>> modules;
  for (const Token& token : Tokenize(code)) {
    if (Calls(code, token, "load_from")) {
      modules["burn_store"].insert("ModuleSnapshot");
    } else if (Calls(code, token, kExtensionMethod) &&
               role != FileRole::kHelpers) {
      modules[helpers].insert(kExtensionTrait);
    }
    // A name in lower case is a module only where it starts a path.
    if (token.after != Token::After::kNothing ||
        (absl::ascii_islower(token.name[0]) && !StartsPath(code, token))) {
      continue;
    }
    if ((token.name == "ops" || token.name == "custom") &&
        role == FileRole::kPart) {
      modules[root].insert(token.name);
    } else if (const auto found = Origins(target).find(token.name);
               found != Origins(target).end()) {
      modules[std::string(found->second)].insert(ImportOf(token.name, target));
    } else if (const auto own = own_types.find(token.name);
               own != own_types.end()) {
      modules[own->second.empty() ? root : Code("$0::$1", root, own->second)]
          .insert(token.name);
    }
  }
  std::string lines;
  for (const auto& [path, names] : modules) {
    if (path == kErrorModule022) lines += "pub ";
    lines += Code(names.size() > 1 ? "use $0::{$1};\n" : "use $0::$1;\n", path,
                  absl::StrJoin(names, ", "));
  }
  return lines;
}

}  // namespace loadstone::burn
