#include "client/cli/options/view_parameters.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "simdjson.h"

namespace loadstone::cli {
namespace {

constexpr std::string_view kParametersKey = "parameters";

// Each parameter's value, escaped for the inside of a JSON string. Protobuf
// reads a number from a string too, so every value can stay in its quotes.
using ParameterTexts = std::map<std::string, std::string>;

bool IsParameterName(const std::string& name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         absl::c_all_of(
             name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

std::string EscapeForJson(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\' || absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&escaped, "\\u%04x", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

// The default decides whether the parameter is a whole number or text. `given`
// is null if it was not set.
absl::StatusOr<std::string> ParameterText(simdjson::dom::element by_default,
                                          const std::string* given) {
  if (std::string_view text; by_default.get(text) == simdjson::SUCCESS) {
    if (given == nullptr) return EscapeForJson(text);
    if (IsValidUtf8(*given)) return EscapeForJson(*given);
    return Error(reason::kInvalidRequest, Quote(*given), " is not UTF-8");
  }
  int64_t number = 0;
  if (by_default.get(number) != simdjson::SUCCESS) {
    return Error(reason::kInvalidRequest,
                 "its default must be a whole number or text");
  }
  if (given != nullptr && !absl::SimpleAtoi(*given, &number)) {
    return Error(reason::kInvalidRequest, Quote(*given),
                 " is not a whole number");
  }
  return absl::StrCat(number);
}

// In minified JSON, "{{" can occur only inside a string.
absl::StatusOr<std::string> Substitute(const std::string& json,
                                       const ParameterTexts& texts) {
  std::string result;
  for (size_t at = 0; at < json.size();) {
    if (json.compare(at, 2, "{{") == 0) {
      const size_t end = json.find_first_of("{}\"", at + 2);
      const std::string name = json.substr(at + 2, end - at - 2);
      if (IsParameterName(name) && json.compare(end, 2, "}}") == 0) {
        const auto found = texts.find(name);
        if (found == texts.end()) {
          return Error(reason::kInvalidRequest, "it uses the parameter ",
                       Quote(name), ", which \"parameters\" does not declare");
        }
        result += found->second;
        at = end + 2;
        continue;
      }
    }
    result += json[at++];
  }
  return result;
}

}  // namespace

absl::Status ViewParameters::Set(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) {
    return Error(reason::kInvalidRequest, Quote(assignment),
                 " is not NAME=VALUE, such as rank=5");
  }
  values_[assignment.substr(0, equals)] = assignment.substr(equals + 1);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ViewParameters::Expand(const std::string& json) {
  simdjson::dom::parser parser;
  simdjson::dom::object root;
  // The caller's own parse reports what is wrong with any other file.
  if (parser.parse(json).get(root) != simdjson::SUCCESS ||
      root[kParametersKey].error() != simdjson::SUCCESS) {
    return json;
  }
  ParameterTexts texts;
  std::string rest;
  for (const simdjson::dom::key_value_pair member : root) {
    if (member.key != kParametersKey) {
      absl::StrAppend(&rest, rest.empty() ? "\"" : ",\"",
                      EscapeForJson(member.key),
                      "\":", simdjson::minify(member.value));
      continue;
    }
    simdjson::dom::object defaults;
    if (member.value.get(defaults) != simdjson::SUCCESS) {
      return Error(reason::kInvalidRequest,
                   "parameters: expected names and their defaults in { }");
    }
    for (const simdjson::dom::key_value_pair parameter : defaults) {
      const std::string name(parameter.key);
      if (!IsParameterName(name) || texts.contains(name)) {
        return Error(reason::kInvalidRequest, "parameter ", Quote(name),
                     ": give each name once, in letters, digits and '_'");
      }
      const auto given = values_.find(name);
      const absl::StatusOr<std::string> text = ParameterText(
          parameter.value, given == values_.end() ? nullptr : &given->second);
      RETURN_IF_ERROR(Annotate(text.status(), "parameter " + Quote(name)));
      texts[name] = *text;
      declared_.insert(name);
    }
  }
  return Substitute(absl::StrCat("{", rest, "}"), texts);
}

absl::Status ViewParameters::CheckAllDeclared() const {
  const std::vector<std::string> known(declared_.begin(), declared_.end());
  for (const auto& [name, value] : values_) {
    if (declared_.contains(name)) continue;
    return Error(reason::kInvalidRequest, "no view file declares ", Quote(name),
                 known.empty() ? "; give a file that has \"parameters\""
                               : "; the parameters are " + QuoteSome(known));
  }
  return absl::OkStatus();
}

}  // namespace loadstone::cli
