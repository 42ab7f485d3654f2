#ifndef LOADSTONE_CORE_STORE_PUBLICATION_H_
#define LOADSTONE_CORE_STORE_PUBLICATION_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "core/base/caller.h"

namespace loadstone {

// What a published name stands for.
struct Publication {
  std::string name;
  std::string model;
  // A serialized v1::View.
  std::string view;
  // Every read resolves `model` as this caller, of whom the name and the
  // prefixes are stored.
  Caller publisher;
  // If `model` is an upload or a bundle: a copy of its ref, which keeps its
  // files whatever becomes of the original.
  std::string ref;
  // The same for each upload or bundle that the view merges, by the name that
  // the view gives it.
  std::map<std::string, std::string> adapter_refs;
  absl::Time time;
  // Of the view's tensors, when it was published.
  uint64_t size_bytes = 0;
};

// Whether `name` is ORG/NAME as the hub's clients accept it. Only such names
// can be published.
bool IsPublishableName(absl::string_view name);

// The record that docs/store.md describes.
std::string EncodePublication(const Publication& publication);
// DATA_CORRUPTED.
absl::StatusOr<Publication> DecodePublication(const std::string& name,
                                              absl::string_view text);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_STORE_PUBLICATION_H_
