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
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

constexpr absl::string_view kHelperSource =
#include "helper_source.inc"
    ;

struct Library {
  std::vector<absl::string_view> items;
  absl::flat_hash_map<absl::string_view, size_t> index;
};

const Library& Helpers() {
  static const Library* const library = [] {
    auto* parsed = new Library;
    absl::string_view rest = absl::StripLeadingAsciiWhitespace(kHelperSource);
    while (!rest.empty()) {
      const size_t end = std::min(rest.find("\n\n///"), rest.size() - 1);
      const absl::string_view item = rest.substr(0, end + 1);
      const std::vector<Token> tokens = Tokenize(item);
      const auto keyword = absl::c_find_if(tokens, [](const Token& token) {
        return token.name == "fn" || token.name == "struct" ||
               token.name == "trait";
      });
      parsed->index[keyword[1].name] = parsed->items.size();
      parsed->items.push_back(item);
      rest = absl::StripLeadingAsciiWhitespace(rest.substr(end));
    }
    return parsed;
  }();
  return *library;
}

// The helpers' one extension trait and its method.
constexpr absl::string_view kExtensionTrait = "InsertAxes";
constexpr absl::string_view kExtensionMethod = "insert_axes";

// The module that each importable name comes from.
const absl::flat_hash_map<absl::string_view, absl::string_view>& Origins() {
  static const auto* const origins = [] {
    const std::pair<absl::string_view, absl::string_view> modules[] = {
        {"burn::module",
         "Initializer Module ModuleMapper Param ParamId Parameter"},
        {"burn::nn",
         "BatchNorm BatchNormConfig GroupNorm GroupNormConfig InstanceNorm "
         "InstanceNormConfig LayerNorm LayerNormConfig Linear LinearConfig "
         "PaddingConfig1d PaddingConfig2d PaddingConfig3d RmsNorm "
         "RmsNormConfig"},
        {"burn::nn::conv",
         "Conv1d Conv1dConfig Conv2d Conv2dConfig Conv3d Conv3dConfig "
         "ConvTranspose1d ConvTranspose1dConfig ConvTranspose2d "
         "ConvTranspose2dConfig ConvTranspose3d ConvTranspose3dConfig"},
        {"burn::nn::pool",
         "AvgPool1d AvgPool1dConfig AvgPool2d AvgPool2dConfig MaxPool1d "
         "MaxPool1dConfig MaxPool2d MaxPool2dConfig"},
        {"burn::tensor",
         "BasicOps Bool Bytes DType Distribution Element ElementConversion "
         "FloatDType "
         "IndexingUpdateOp Int IntDType Numeric Shape Tensor "
         "TensorCreationOptions TensorData activation module"},
        {"burn::tensor::backend", "Backend"},
        {"burn::tensor::ops",
         "ConvOptions ConvTransposeOptions DeformConvOptions"},
        {"burn_store", "BurnpackError BurnpackStore ModuleSnapshot"},
        {"core::marker", "PhantomData"},
        {"std::path", "Path"},
    };
    auto* table = new absl::flat_hash_map<absl::string_view, absl::string_view>;
    for (const auto& [path, names] : modules) {
      for (const absl::string_view name : absl::StrSplit(names, ' ')) {
        (*table)[name] = path;
      }
    }
    return table;
  }();
  return *origins;
}

bool StartsPath(absl::string_view code, const Token& token) {
  return code.substr(token.offset + token.name.size(), 2) == "::";
}

}  // namespace

void HelperSet::AddUsedBy(absl::string_view code) {
  absl::string_view previous;
  for (const Token& token : Tokenize(code)) {
    if (token.name == kExtensionMethod) Add(kExtensionTrait);
    if (previous == "ops") Add(token.name);
    previous = token.name;
  }
}

void HelperSet::Add(absl::string_view name) {
  const auto found = Helpers().index.find(name);
  if (found == Helpers().index.end() || !used_.insert(found->second).second) {
    return;
  }
  for (const Token& token : Tokenize(Helpers().items[found->second])) {
    if (token.name == kExtensionMethod) Add(kExtensionTrait);
    if (token.after == Token::After::kNothing) Add(token.name);
  }
}

std::string HelperSet::Source() const {
  return absl::StrJoin(used_, "\n", [](std::string* out, size_t item) {
    absl::StrAppend(out, Helpers().items[item]);
  });
}

std::string Imports(absl::string_view code, FileRole role) {
  std::map<absl::string_view, std::set<absl::string_view>> modules;
  for (const Token& token : Tokenize(code)) {
    if (token.name == "load_from") {
      modules["burn_store"].insert("ModuleSnapshot");
    } else if (token.name == kExtensionMethod && role != FileRole::kHelpers) {
      modules[role == FileRole::kRoot ? "self::ops" : "super::ops"].insert(
          kExtensionTrait);
    }
    // A name in lower case is a module only where it starts a path.
    if (token.after != Token::After::kNothing ||
        (absl::ascii_islower(token.name[0]) && !StartsPath(code, token))) {
      continue;
    }
    if ((token.name == "ops" || token.name == "custom") &&
        role == FileRole::kPart) {
      modules["super"].insert(token.name);
    } else if (const auto found = Origins().find(token.name);
               found != Origins().end()) {
      modules[found->second].insert(token.name);
    }
  }
  std::vector<std::string> lines;
  lines.reserve(modules.size());
  for (const auto& [path, names] : modules) {
    lines.push_back(Code(names.size() > 1 ? "use $0::{$1};\n" : "use $0::$1;\n",
                         path, absl::StrJoin(names, ", ")));
  }
  // As rustfmt has them: the crate's own first.
  const auto key = [](absl::string_view line) {
    const bool own = absl::StartsWith(line, "use self") ||
                     absl::StartsWith(line, "use super");
    return std::pair(!own, line.substr(0, line.find(';')));
  };
  absl::c_sort(lines,
               [&](const auto& a, const auto& b) { return key(a) < key(b); });
  return absl::StrJoin(lines, "");
}

}  // namespace loadstone::burn
