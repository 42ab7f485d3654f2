#include "core/folder/pipeline.h"

#include <set>
#include <string_view>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/json.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

// Image classifiers' configs with all their labels reach a few megabytes.
constexpr Limit kConfigBytes{"max-config-bytes", 16 * kMiB};

// Like {"unet": ["diffusers", "UNet2DModel"], "safety_checker": [null, null]}.
void AddDiffusersComponents(simdjson::dom::object index,
                            std::vector<std::string_view>& names) {
  for (const auto field : index) {
    if (field.value.at(0).is_string()) names.push_back(field.key);
  }
}

// Like [{"path": ""}, {"path": "1_Pooling"}].
void AddSentenceModules(simdjson::dom::array modules,
                        std::vector<std::string_view>& names) {
  for (const simdjson::dom::element module : modules) {
    if (std::string_view path; module["path"].get(path) == simdjson::SUCCESS)
      names.push_back(path);
  }
}

}  // namespace

absl::StatusOr<std::string> ReadConfigText(const ByteFile& file,
                                           const Context& context) {
  RETURN_IF_ERROR(
      kConfigBytes.Check(file.size(), "the size of " + Quote(file.name())));
  return file.ReadString(0, file.size(), context);
}

absl::StatusOr<std::vector<std::string>> ReadComponentFolders(
    const ByteFile& index, const Context& context) {
  ASSIGN_OR_RETURN(std::string text, ReadConfigText(index, context));
  if (absl::StartsWith(text, "\xEF\xBB\xBF")) text.erase(0, 3);
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const simdjson::error_code error = parser.parse(text).get(root)) {
    return Error(reason::kFileMalformed, Quote(index.name()),
                 " is not valid JSON (", simdjson::error_message(error),
                 "); correct it, or save the pipeline again");
  }
  std::vector<std::string_view> names;
  if (root.is_object())
    AddDiffusersComponents(root.get_object().value_unsafe(), names);
  if (root.is_array())
    AddSentenceModules(root.get_array().value_unsafe(), names);
  RETURN_IF_ERROR(context.limits().files.Check(
      names.size(), "the count of the pipeline's components"));

  std::set<std::string> folders;
  for (const std::string_view name : names) {
    const absl::StatusOr<std::string> path = NormalizePath(AbslView(name));
    RETURN_IF_ERROR(Annotate(path.status(), Quote(index.name())));
    if (!path->empty() && !absl::StrContains("/" + *path, "/."))
      folders.insert(*path);
  }
  return std::vector<std::string>(folders.begin(), folders.end());
}

}  // namespace loadstone
