#include "core/store/layout.h"

#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/io/folder.h"

namespace loadstone::layout {
namespace {

constexpr char kEntryLine[] = "entry ";

std::optional<Contents> DecodeUpload(const Name& name, absl::string_view text) {
  uint64_t size = 0;
  if (!absl::ConsumeSuffix(&text, "\n") || !absl::SimpleAtoi(text, &size)) {
    return std::nullopt;
  }
  return Contents{name.model(), {{name.model(), {name.digest, size}}}};
}

std::optional<Contents> DecodeBundle(const Name& name, absl::string_view text) {
  if (Sha256Hex(text) != name.digest) return std::nullopt;
  Contents contents;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&line, kEntryLine)) {
      contents.entry = std::string(line);
      continue;
    }
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(' ', 2));
    uint64_t size = 0;
    if (fields.size() != 3 || !IsDigest(fields[0]) ||
        !absl::SimpleAtoi(fields[1], &size)) {
      return std::nullopt;
    }
    contents.files[fields[2]] = {fields[0], size};
  }
  return contents;
}

}  // namespace

bool IsDigest(absl::string_view text) {
  return text.size() == 64 &&
         text.find_first_not_of("0123456789abcdef") == absl::string_view::npos;
}

bool HasStoreScheme(absl::string_view model) {
  return absl::StartsWith(model, kUploadScheme) ||
         absl::StartsWith(model, kBundleScheme);
}

absl::StatusOr<Name> Name::Parse(absl::string_view model) {
  Name name = {absl::StartsWith(model, kBundleScheme),
               absl::AsciiStrToLower(model.substr(model.find(':') + 1))};
  if (HasStoreScheme(model) && IsDigest(name.digest)) return name;
  return Error(reason::kInvalidRequest, Quote(model),
               " is not the name of an upload or a bundle; give 'sha256:' or "
               "'bundle:' and 64 hex digits, as UploadFile or CreateBundle "
               "returned it");
}

std::string Name::model() const {
  return (is_bundle ? kBundleScheme : kUploadScheme) + digest;
}

absl::StatusOr<Name> Name::ParseWithPath(absl::string_view model) {
  const size_t slash = model.find('/');
  if (slash == absl::string_view::npos ||
      !absl::StartsWith(model, kBundleScheme)) {
    return Parse(model);
  }
  ASSIGN_OR_RETURN(Name name, Parse(model.substr(0, slash)));
  ASSIGN_OR_RETURN(name.path, NormalizePath(model.substr(slash + 1)));
  return name;
}

std::string Name::model_with_path() const {
  return path.empty() ? model() : absl::StrCat(model(), "/", path);
}

std::string Name::ref_key() const {
  return (is_bundle ? kBundleRefs : kUploadRefs) + digest;
}

std::string FolderId(absl::string_view model, absl::string_view owner) {
  return absl::StrCat(model, owner.empty() ? "" : " of ", owner);
}

uint64_t Contents::size() const {
  uint64_t total = 0;
  for (const auto& [path, blob] : files) total += blob.size;
  return total;
}

std::string EncodeUploadRef(uint64_t size) { return absl::StrCat(size, "\n"); }

std::string EncodeBundleRef(const Contents& contents) {
  std::string text = absl::StrCat(kEntryLine, contents.entry, "\n");
  for (const auto& [path, blob] : contents.files) {
    absl::StrAppend(&text, blob.digest, " ", blob.size, " ", path, "\n");
  }
  return text;
}

absl::StatusOr<Contents> DecodeRef(const Name& name, absl::string_view text) {
  std::optional<Contents> contents =
      name.is_bundle ? DecodeBundle(name, text) : DecodeUpload(name, text);
  if (contents) return *std::move(contents);
  return Error(reason::kDataCorrupted, "the store's record of ", name.model(),
               " is damaged; delete the model or store it again");
}

}  // namespace loadstone::layout
