#include "client/cli/options/json_file.h"

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cpp/text_file.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/util/json_util.h"
#include "simdjson.h"

namespace loadstone::cli {
namespace {

using ::google::protobuf::Descriptor;
using ::google::protobuf::FieldDescriptor;
using ::simdjson::dom::element;

// Turns JSON as people write it into strict JSON of the same length, and finds
// common mistakes, because the parsers would report them without a line number.
class Cleaner {
 public:
  explicit Cleaner(std::string& text) : text_(text) {}

  absl::Status Run() {
    size_t comma = std::string::npos;
    bool after_value = false;
    while (at_ < text_.size()) {
      const char c = text_[at_];
      if (absl::ascii_isspace(c)) {
        ++at_;
      } else if (Ahead("//") || Ahead("/*")) {
        RETURN_IF_ERROR(BlankComment());
      } else if (absl::StrContains(",:]}", c)) {
        const bool closes = c == ']' || c == '}';
        if (closes && comma != std::string::npos) text_[comma] = ' ';
        comma = c == ',' && after_value ? at_ : std::string::npos;
        after_value = closes;
        ++at_;
      } else if (after_value) {
        return Fault("a ',' or ':' is missing before ", Here());
      } else {
        comma = std::string::npos;
        after_value = c != '[' && c != '{';
        RETURN_IF_ERROR(SkipToken());
      }
    }
    return absl::OkStatus();
  }

 private:
  bool Ahead(absl::string_view start) const {
    return absl::StartsWith(absl::string_view(text_).substr(at_), start);
  }

  std::string Here() const {
    const std::string rest = text_.substr(at_, 20);
    return Quote(rest.substr(0, rest.find_first_of("\r\n")));
  }

  template <typename... Parts>
  absl::Status Fault(const Parts&... parts) const {
    const auto line = 1 + std::count(text_.begin(), text_.begin() + at_, '\n');
    return Error(reason::kInvalidRequest, "line ", line, ": ", parts...);
  }

  absl::Status BlankComment() {
    size_t end = std::min(text_.find_first_of("\r\n", at_), text_.size());
    if (Ahead("/*")) {
      end = text_.find("*/", at_ + 2);
      if (end == std::string::npos) return Fault("a comment has no '*/'");
      end += 2;
    }
    for (; at_ < end; ++at_) {
      if (text_[at_] != '\n') text_[at_] = ' ';
    }
    return absl::OkStatus();
  }

  absl::Status SkipToken() {
    if (Ahead("\"")) return SkipString();
    if (Ahead("[") || Ahead("{")) {
      ++at_;
      return absl::OkStatus();
    }
    for (const absl::string_view word : {"true", "false", "null"}) {
      if (Ahead(word)) {
        at_ += word.size();
        return absl::OkStatus();
      }
    }
    if (!Ahead("-") && !absl::ascii_isdigit(text_[at_])) {
      return Fault(Here(), " is not JSON; names and text go in double quotes");
    }
    at_ = text_.find_first_not_of("0123456789+-.eE", at_);
    return absl::OkStatus();
  }

  absl::Status SkipString() {
    for (++at_; at_ < text_.size() && text_[at_] != '\n'; ++at_) {
      if (text_[at_] == '"') {
        ++at_;
        return absl::OkStatus();
      }
      if (text_[at_] != '\\') continue;
      // JSON has \b, but in a pattern it is a word boundary written wrongly.
      if (!absl::StrContains("\"\\/fnrtu", text_[at_ + 1])) {
        const std::string escape = Printable(text_.substr(at_, 2));
        return Fault("in JSON a pattern's ", escape, " is written \\", escape);
      }
      ++at_;
    }
    return Fault("a string has no closing quote");
  }

  std::string& text_;
  size_t at_ = 0;
};

absl::Status FaultAt(absl::string_view path, absl::string_view fault) {
  return Error(reason::kInvalidRequest, path, path.empty() ? "" : ": ", fault);
}

absl::Status CheckEnum(element value, const FieldDescriptor& field,
                       const std::string& path) {
  std::string_view name;
  if (value.get(name) != simdjson::SUCCESS) return absl::OkStatus();
  std::vector<std::string> known;
  for (int i = 0; i < field.enum_type()->value_count(); ++i) {
    known.emplace_back(field.enum_type()->value(i)->name());
    if (known.back() == name) return absl::OkStatus();
  }
  return FaultAt(path, absl::StrCat(Quote(std::string(name)), " is not one of ",
                                    absl::StrJoin(known, ", ")));
}

absl::Status CheckMessage(element value, const Descriptor& type,
                          const std::string& path);

absl::Status CheckItem(element value, const FieldDescriptor& field,
                       const std::string& path) {
  if (field.message_type() != nullptr) {
    return CheckMessage(value, *field.message_type(), path);
  }
  if (value.is_array() || value.is_object() || value.is_null()) {
    return FaultAt(path, "expected a single value");
  }
  return field.enum_type() != nullptr ? CheckEnum(value, field, path)
                                      : absl::OkStatus();
}

absl::Status CheckField(element value, const FieldDescriptor& field,
                        const std::string& path) {
  if (value.is_null()) return absl::OkStatus();
  if (field.is_map() || !field.is_repeated()) {
    return CheckItem(value, field, path);
  }
  simdjson::dom::array items;
  if (value.get(items) != simdjson::SUCCESS) {
    return FaultAt(path, "expected a list in [ ]");
  }
  size_t index = 0;
  for (const element item : items) {
    RETURN_IF_ERROR(
        CheckItem(item, field, absl::StrCat(path, "[", index++, "]")));
  }
  return absl::OkStatus();
}

absl::StatusOr<const FieldDescriptor*> FindField(const Descriptor& type,
                                                 const std::string& key,
                                                 const std::string& path) {
  std::vector<std::string> known;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (field->name() == key || field->json_name() == key) return field;
    known.emplace_back(field->name());
  }
  return FaultAt(path,
                 absl::StrCat("unknown field ", Quote(key), "; a ", type.name(),
                              " has ", absl::StrJoin(known, ", ")));
}

// Protobuf's parser lets a repeated key win or merge, and says little about an
// unknown one. No message read here contains itself, so the depth is bounded.
absl::Status CheckMessage(element value, const Descriptor& type,
                          const std::string& path) {
  simdjson::dom::object members;
  if (value.get(members) != simdjson::SUCCESS) {
    return FaultAt(path, "expected an object in { }");
  }
  std::set<std::string> seen;
  std::string chosen;
  for (const simdjson::dom::key_value_pair member : members) {
    std::string key(member.key);
    const FieldDescriptor* field = nullptr;
    if (!type.options().map_entry()) {
      ASSIGN_OR_RETURN(field, FindField(type, key, path));
      key = field->name();
    }
    if (!seen.insert(key).second) {
      return FaultAt(path, absl::StrCat(Quote(key), " is given twice"));
    }
    if (field == nullptr) continue;
    if (field->real_containing_oneof() != nullptr) {
      if (!chosen.empty()) {
        return FaultAt(path, absl::StrCat(Quote(chosen), " and ", Quote(key),
                                          " each need an object of their own"));
      }
      chosen = key;
    }
    RETURN_IF_ERROR(
        CheckField(member.value, *field,
                   absl::StrCat(path, path.empty() ? "" : ".", key)));
  }
  return absl::OkStatus();
}

// `parameters` is null unless `message` is a view.
absl::Status ParseJson(std::string text, ViewParameters* parameters,
                       google::protobuf::Message& message) {
  RETURN_IF_ERROR(Cleaner(text).Run());
  if (parameters != nullptr) {
    ASSIGN_OR_RETURN(text, parameters->Expand(text));
  }
  simdjson::dom::parser parser;
  element root;
  if (const auto error = parser.parse(text).get(root)) {
    return FaultAt("not valid JSON", simdjson::error_message(error));
  }
  RETURN_IF_ERROR(CheckMessage(root, *message.GetDescriptor(), ""));
  const auto status =
      google::protobuf::util::JsonStringToMessage(text, &message);
  if (status.ok()) return absl::OkStatus();
  return FaultAt("", std::string(status.message()));
}

}  // namespace

absl::Status ReadJsonFile(const std::string& path,
                          google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(std::string text, client::ReadTextFile(path));
  return Annotate(ParseJson(std::move(text), nullptr, message), Quote(path));
}

absl::Status ReadViewFile(const std::string& path, ViewParameters& parameters,
                          v1::View& view) {
  ASSIGN_OR_RETURN(std::string text, client::ReadTextFile(path));
  return Annotate(ParseJson(std::move(text), &parameters, view), Quote(path));
}

}  // namespace loadstone::cli
