#include "core/loader/provenance.h"

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/util/field_mask_util.h"

namespace loadstone {
namespace {

// Change this with any change to the bytes that some request gives, so that no
// stream resumes across it during a rolling update.
constexpr absl::string_view kSemanticsVersion = "2";

class HashingStream final : public google::protobuf::io::CopyingOutputStream {
 public:
  bool Write(const void* bytes, int size) override {
    hash.Update({static_cast<const char*>(bytes), static_cast<size_t>(size)});
    return true;
  }

  Sha256 hash;
};

void WriteCanonically(const google::protobuf::Message& message,
                      google::protobuf::io::ZeroCopyOutputStream& stream) {
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&coded);
}

}  // namespace

absl::Status Provenance::CheckFingerprint(absl::string_view wanted) const {
  if (wanted.empty() || wanted == fingerprint) return absl::OkStatus();
  return Error(reason::kModelChanged, Quote(resolved_model),
               " with this view has the fingerprint ", fingerprint, ", not ",
               Quote(wanted),
               "; the model or the view changed, so start again");
}

absl::Status Provenance::CheckUnchanged(const Context& context) const {
  for (const auto& [key, file] : files)
    RETURN_IF_ERROR(file->Read({}, context));
  return absl::OkStatus();
}

std::string CanonicalBytes(const google::protobuf::Message& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  WriteCanonically(message, stream);
  return bytes;
}

std::string CanonicalDigest(const google::protobuf::Message& message) {
  HashingStream hashing;
  google::protobuf::io::CopyingOutputStreamAdaptor stream(&hashing);
  WriteCanonically(message, stream);
  stream.Flush();
  return hashing.hash.Hex();
}

void CopyExcept(const google::protobuf::Message& from,
                absl::Span<const absl::string_view> left_out,
                google::protobuf::Message& to) {
  using google::protobuf::util::FieldMaskUtil;
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  from.GetReflection()->ListFields(from, &fields);
  google::protobuf::FieldMask mask;
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (!absl::c_linear_search(left_out, field->name()))
      mask.add_paths(field->name());
  }
  FieldMaskUtil::MergeMessageTo(from, mask, FieldMaskUtil::MergeOptions(), &to);
}

std::string RequestDigest(absl::string_view kind, absl::string_view options,
                          absl::Span<const std::string> entry_paths) {
  Sha256 hash;
  hash.UpdateField(kind);
  hash.UpdateField(options);
  for (const std::string& path : entry_paths) hash.UpdateField(path);
  return hash.Hex();
}

std::string Fingerprint(absl::string_view request, const OpenFiles& files) {
  Sha256 hash;
  hash.UpdateField(kSemanticsVersion);
  hash.UpdateField(request);
  // The sources' ids, and so their order, differ from caller to caller.
  std::set<std::pair<absl::string_view, absl::string_view>> versions;
  for (const auto& [key, file] : files)
    versions.emplace(key.path, file->identity());
  for (const auto& [path, identity] : versions) {
    hash.UpdateField(path);
    hash.UpdateField(identity);
  }
  return hash.Hex().substr(0, 32);
}

std::string SourceIds(const OpenFiles& files) {
  std::string ids;
  const std::string* last = nullptr;
  for (const auto& [key, file] : files) {
    if (last == nullptr || *last != key.source)
      absl::StrAppend(&ids, " ", key.source.size(), ":", key.source);
    last = &key.source;
  }
  return ids;
}

}  // namespace loadstone
