#ifndef LOADSTONE_CORE_STORE_LAYOUT_H_
#define LOADSTONE_CORE_STORE_LAYOUT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

// The store's keys and what they hold, as docs/store.md gives them. Released
// stores must stay readable: any change needs a new format version.
namespace loadstone::layout {

inline constexpr char kFormatKey[] = "FORMAT";
inline constexpr char kFormat1[] = "loadstone-store 1\n";
inline constexpr char kFormat2[] = "loadstone-store 2\n";

// Objects in these folders are named by a digest.
inline constexpr char kBlobs[] = "blobs/";
inline constexpr char kUploadRefs[] = "refs/sha256/";
inline constexpr char kBundleRefs[] = "refs/bundle/";
// Empty; dated from when a sweep first saw that nothing names the blob.
inline constexpr char kUnnamed[] = "unnamed/";

inline constexpr char kIntents[] = "intents/";

// Version 2 adds these, in which no server of version 1 ever looks.
// An empty object for each owner that has a space.
inline constexpr char kOwners[] = "owners/";
// Each owner's folder here has the folders above.
inline constexpr char kSpaces[] = "spaces/";
inline constexpr char kPublished[] = "published/";

inline constexpr char kUploadScheme[] = "sha256:";
inline constexpr char kBundleScheme[] = "bundle:";
// Comes before the id of an unfinished upload.
inline constexpr char kUnfinishedScheme[] = "unfinished:";

// Whether `text` is a SHA-256 in lower-case hex.
bool IsDigest(absl::string_view text);

// Whether `model` is meant as an upload or a bundle, well formed or not.
bool HasStoreScheme(absl::string_view model);

// An upload or a bundle.
struct Name {
  bool is_bundle = false;
  std::string digest;
  // A file or a subfolder to open in place of the bundle's entry, if any.
  std::string path;

  // INVALID_REQUEST.
  static absl::StatusOr<Name> Parse(absl::string_view model);
  // Takes "bundle:HEX/PATH" too, which may give INVALID_PATH.
  static absl::StatusOr<Name> ParseWithPath(absl::string_view model);
  std::string model() const;
  std::string model_with_path() const;
  std::string ref_key() const;
};

// The `folder_id` of the upload or bundle `model` that `owner` has. Owners
// share none, since one's blobs may be deleted while another's remain.
std::string FolderId(absl::string_view model, absl::string_view owner);

struct Blob {
  std::string digest;
  uint64_t size = 0;
};

// What a ref holds. An upload is one file, named and entered as the model is.
struct Contents {
  std::string entry;
  std::map<std::string, Blob> files;

  uint64_t size() const;
};

std::string EncodeUploadRef(uint64_t size);
// A bundle's digest is that of this text. Paths must hold no line break.
std::string EncodeBundleRef(const Contents& contents);
// DATA_CORRUPTED.
absl::StatusOr<Contents> DecodeRef(const Name& name, absl::string_view text);

}  // namespace loadstone::layout

#endif  // LOADSTONE_CORE_STORE_LAYOUT_H_
