#include "core/folder/config_rewrite.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace loadstone {
namespace {

// Empty for a type that torch builds no model in.
absl::string_view TorchName(DataType dtype) {
  switch (dtype) {
    case DATA_TYPE_F16:
      return "float16";
    case DATA_TYPE_BF16:
      return "bfloat16";
    case DATA_TYPE_F32:
      return "float32";
    case DATA_TYPE_F64:
      return "float64";
    default:
      return "";
  }
}

constexpr absl::string_view kTypeKeys[] = {R"("dtype")", R"("torch_dtype")"};

// The next token of `text`, which is not empty: a string with its quotes, a run
// of letters such as null, or any one character.
absl::string_view FirstToken(absl::string_view text) {
  size_t end = 1;
  if (text[0] == '"') {
    while (end < text.size() && text[end] != '"')
      end += text[end] == '\\' ? 2 : 1;
    ++end;
  } else if (absl::ascii_isalpha(text[0])) {
    while (end < text.size() && absl::ascii_isalpha(text[end])) ++end;
  }
  return text.substr(0, end);
}

}  // namespace

std::optional<DataType> MainFloatType(absl::Span<const NamedTensor> tensors) {
  std::map<DataType, double> elements;
  for (const NamedTensor& named : tensors) {
    if (!TorchName(named.tensor->dtype()).empty())
      elements[named.tensor->dtype()] += named.tensor->element_count();
  }
  if (elements.empty()) return std::nullopt;
  return absl::c_max_element(
             elements,
             [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

std::string WithoutQuantization(absl::string_view config) {
  // The last is MLX's.
  constexpr absl::string_view kKeys[] = {R"("quantization_config")",
                                         R"("compression_config")",
                                         R"("quantization")"};
  std::string out;
  while (!config.empty()) {
    const absl::string_view token = FirstToken(config);
    config.remove_prefix(token.size());
    absl::string_view rest = absl::StripLeadingAsciiWhitespace(config);
    if (!absl::c_linear_search(kKeys, token) ||
        !absl::ConsumePrefix(&rest, ":") ||
        !absl::StartsWith(absl::StripLeadingAsciiWhitespace(rest), "{")) {
      absl::StrAppend(&out, token);
      continue;
    }
    config = absl::StripLeadingAsciiWhitespace(rest);
    for (int depth = 0; !config.empty();) {
      const absl::string_view inner = FirstToken(config);
      config.remove_prefix(inner.size());
      depth += (inner == "{") - (inner == "}");
      if (depth == 0) break;
    }
    // One of the commas around the field goes with it.
    absl::StripTrailingAsciiWhitespace(&out);
    rest = absl::StripLeadingAsciiWhitespace(config);
    if (absl::EndsWith(out, ",")) {
      out.pop_back();
    } else if (absl::ConsumePrefix(&rest, ",")) {
      config = rest;
    }
  }
  return out;
}

std::string SetConfigType(absl::string_view config, DataType dtype) {
  const std::string type = absl::StrCat("\"", TorchName(dtype), "\"");
  std::string out;
  std::set<absl::string_view> top_keys;
  // The token before this one, and the key whose value starts at this one.
  absl::string_view previous;
  absl::string_view key;
  int depth = 0;
  // The depth at which a quantisation's config began, or 0 outside one.
  int quantisation_depth = 0;
  while (!config.empty()) {
    absl::string_view token = FirstToken(config);
    config.remove_prefix(token.size());
    if (absl::ascii_isspace(token[0])) {
      absl::StrAppend(&out, token);
      continue;
    }
    if (token == "{" || token == "[") {
      ++depth;
      if (quantisation_depth == 0 && (key == R"("quantization_config")" ||
                                      key == R"("compression_config")")) {
        quantisation_depth = depth;
      }
    } else if (token == "}" || token == "]") {
      if (depth-- == quantisation_depth) quantisation_depth = 0;
    } else if (quantisation_depth == 0 &&
               absl::c_linear_search(kTypeKeys, key) &&
               (absl::StrContains(token, "float") ||
                (token == "null" && depth == 1))) {
      token = type;
    }
    key = token == ":" ? previous : "";
    if (depth == 1 && !key.empty()) top_keys.insert(key);
    previous = token;
    absl::StrAppend(&out, token);
  }
  // Other libraries refuse or warn of keys that they do not know.
  if (!top_keys.contains(R"("model_type")")) return out;
  for (const absl::string_view name : kTypeKeys) {
    if (!top_keys.contains(name))
      out.insert(out.find('{') + 1,
                 absl::StrCat("\n  ", name, ": ", type, ","));
  }
  return out;
}

std::string AppendConfigField(absl::string_view config, absl::string_view key,
                              absl::string_view value) {
  absl::string_view fields = absl::StripTrailingAsciiWhitespace(config);
  if (!absl::ConsumeSuffix(&fields, "}")) return std::string(config);
  fields = absl::StripTrailingAsciiWhitespace(fields);
  return absl::StrCat(fields, absl::EndsWith(fields, "{") ? "" : ",", "\n  \"",
                      key, "\": ", value, "\n}\n");
}

}  // namespace loadstone
