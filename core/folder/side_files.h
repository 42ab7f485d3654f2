#ifndef LOADSTONE_CORE_FOLDER_SIDE_FILES_H_
#define LOADSTONE_CORE_FOLDER_SIDE_FILES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace loadstone {

// Decides which of the files that lie with a model are served beside its
// weights. Hidden files and files of weights never are.
struct SideFileRule {
  // `path` is relative to the model's folder, or to its component's.
  bool Serves(absl::string_view path) const;

  // Shell patterns that add to the ecosystem's well-known names.
  std::vector<std::string> patterns;
  // Serves files of any name. For a folder that holds one model and nothing
  // else, such as a bundle or a hub's repository.
  bool any_name = false;
};

// Where transformers keeps a tokenizer's further chat templates.
inline constexpr char kChatTemplateFolder[] = "additional_chat_templates";

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FOLDER_SIDE_FILES_H_
