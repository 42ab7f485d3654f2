#ifndef LOADSTONE_CORE_LOADER_PROVENANCE_H_
#define LOADSTONE_CORE_LOADER_PROVENANCE_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/cache/recording_folder.h"
#include "google/protobuf/message.h"

namespace loadstone {

// Which version of a model something was made from.
struct Provenance {
  // MODEL_CHANGED unless `wanted` is empty or the fingerprint.
  absl::Status CheckFingerprint(absl::string_view wanted) const;
  // MODEL_CHANGED if a file has changed since it was opened.
  absl::Status CheckUnchanged(const Context& context) const;

  // A digest of the files' identities, the request, and the version of the
  // rules by which this server turns them into bytes.
  std::string fingerprint;
  std::string resolved_model;
  OpenFiles files;
};

// Keeps `value` alive, whatever the cache does.
template <typename T>
struct Loaded : Provenance {
  std::shared_ptr<const T> value;
  // What the memory budget charges for it, and for what it keeps alive.
  uint64_t charged_bytes = 0;
};

// Equal for equal messages, whatever the order of their maps.
std::string CanonicalBytes(const google::protobuf::Message& message);
// The digest of those bytes, for a message that is too large to copy.
std::string CanonicalDigest(const google::protobuf::Message& message);

// Copies `from` to the empty `to`, but for the fields named in `left_out`.
void CopyExcept(const google::protobuf::Message& from,
                absl::Span<const absl::string_view> left_out,
                google::protobuf::Message& to);

// Names a piece of work by its kind, its options and the files that it starts
// at.
std::string RequestDigest(absl::string_view kind, absl::string_view options,
                          absl::Span<const std::string> entry_paths);

// The same on every replica that reads the same `files` for the same `request`.
// Every file counts, of whichever source.
std::string Fingerprint(absl::string_view request, const OpenFiles& files);

// Equal for two results whose files come from the same sources, so that their
// callers may share work.
std::string SourceIds(const OpenFiles& files);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_PROVENANCE_H_
