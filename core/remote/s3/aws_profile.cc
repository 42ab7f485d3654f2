#include "core/remote/s3/aws_profile.h"

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/remote/http/environment.h"

namespace loadstone {
namespace {

std::string PathOf(const char* variable, const char* base_name) {
  std::string path = Variable({variable});
  if (path.empty()) path = absl::StrCat("~/.aws/", base_name);
  return path.starts_with("~/") ? Variable({"HOME"}) + path.substr(1) : path;
}

// The profile that a heading such as "[profile dev]" starts. In `config`, only
// the default profile may go without that word; other headings start none.
absl::string_view ProfileOf(absl::string_view heading, bool is_config) {
  absl::string_view name =
      absl::StripAsciiWhitespace(heading.substr(1, heading.find(']') - 1));
  if (!is_config || name == "default") return name;
  if (!absl::ConsumePrefix(&name, "profile ")) return "";
  return absl::StripSuffix(
      absl::StripPrefix(absl::StripAsciiWhitespace(name), "\""), "\"");
}

}  // namespace

AwsProfile::AwsProfile(std::string name) : name_(std::move(name)) {
  ReadFile(PathOf("AWS_CONFIG_FILE", "config"), /*is_config=*/true);
  ReadFile(PathOf("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
           /*is_config=*/false);
}

std::string AwsProfile::ChosenName() {
  return Variable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
}

std::string AwsProfile::Get(const std::string& setting) const {
  const auto found = settings_.find(setting);
  return found == settings_.end() ? "" : found->second;
}

void AwsProfile::ReadFile(const std::string& path, bool is_config) {
  const std::string text = ReadSecret(path).value_or("");
  bool is_ours = false;
  // A setting without a value is the parent of the lines indented below it.
  std::string parent;
  size_t parent_indent = 0;
  for (const absl::string_view raw :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    const absl::string_view line = absl::StripAsciiWhitespace(raw);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const size_t indent = raw.find_first_not_of(" \t");
    if (line[0] == '[' || indent <= parent_indent) parent.clear();
    if (line[0] == '[') is_ours = ProfileOf(line, is_config) == name_;
    const size_t separator = line.find_first_of("=:");
    if (!is_ours || line[0] == '[' || separator == line.npos) continue;
    const std::string setting = absl::AsciiStrToLower(
        absl::StripAsciiWhitespace(line.substr(0, separator)));
    const absl::string_view value =
        absl::StripAsciiWhitespace(line.substr(separator + 1));
    settings_[parent + setting] = std::string(value);
    if (parent.empty() && value.empty()) {
      parent = setting + ".";
      parent_indent = indent;
    }
  }
}

}  // namespace loadstone
