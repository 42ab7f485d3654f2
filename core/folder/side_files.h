#ifndef LOADSTONE_CORE_FOLDER_SIDE_FILES_H_
#define LOADSTONE_CORE_FOLDER_SIDE_FILES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace loadstone {

// Decides which of the files that lie with a model are served beside its
// weights. Hidden files never are, and files of weights only by a pattern that
// ends in their extension.
struct SideFileRule {
  // `path` is relative to the model's folder, or to its component's.
  bool Serves(absl::string_view path) const;
  // Whether the file `path` may be a link to one with the base name `target`.
  // A cloned repository can hold links, and these must not reach a root's other
  // files. Caches, such as the hub's, link to files that are named by a digest.
  bool ServesLink(absl::string_view path, absl::string_view target) const;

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
