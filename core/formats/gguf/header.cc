#include "core/formats/gguf/header.h"

#include <bit>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"

namespace loadstone::gguf {
namespace {

// Also tells the cursor the byte order, which only the version shows.
absl::Status ReadVersion(Cursor& cursor) {
  ASSIGN_OR_RETURN(const absl::string_view magic, cursor.Bytes(4));
  if (magic != kMagic) return Malformed("it is no GGUF file");
  ASSIGN_OR_RETURN(uint32_t version, cursor.Number<uint32_t>());
  if (version == 0) return Malformed("its GGUF version is 0");
  if ((version & 0xffff) == 0) {
    cursor.set_big_endian();
    version = __builtin_bswap32(version);
  }
  if (version == 2 || version == 3) return absl::OkStatus();
  return Error(reason::kFormatUnsupported, "the file has GGUF version ",
               version,
               ", and only versions 2 and 3 are read; convert the model again "
               "with a release of llama.cpp that writes one of those");
}

// `what` is "a key" or "a tensor's name".
absl::StatusOr<std::string> ReadName(Cursor& cursor, absl::string_view what) {
  ASSIGN_OR_RETURN(const uint64_t size, cursor.Number<uint64_t>());
  RETURN_IF_ERROR(cursor.CheckRoom(size, 1, "bytes of a name"));
  RETURN_IF_ERROR(cursor.context().limits().name_bytes.Check(
      size, absl::StrCat("the length of ", what)));
  ASSIGN_OR_RETURN(const absl::string_view name, cursor.Bytes(size));
  if (IsValidUtf8(name)) return std::string(name);
  return Malformed(what, ", ", Quote(name), ", is not UTF-8");
}

absl::Status ReadFields(Cursor& cursor, uint64_t count, Header& header) {
  // An empty key, a type and a byte.
  constexpr uint64_t kLeastFieldBytes = 13;
  RETURN_IF_ERROR(cursor.CheckRoom(count, kLeastFieldBytes, "keys"));
  RETURN_IF_ERROR(cursor.context().limits().tensors.Check(
      count, "the count of metadata entries"));
  absl::flat_hash_set<std::string> keys;
  for (uint64_t i = 0; i < count; ++i) {
    Field& field = header.fields.emplace_back();
    ASSIGN_OR_RETURN(field.key, ReadName(cursor, "a key"));
    if (!keys.insert(field.key).second)
      return Malformed("the header has a duplicate key ", Quote(field.key));
    ASSIGN_OR_RETURN(field.type, cursor.Number<uint32_t>());
    field.position = cursor.position();
    auto text = ReadValueText(cursor, field.type);
    if (!text.ok()) return Annotate(text.status(), "key " + Quote(field.key));
    if (text->has_value()) header.metadata[field.key] = **std::move(text);
  }
  return absl::OkStatus();
}

// All that follows the name.
absl::Status ReadTensorEntry(Cursor& cursor, TensorEntry& entry) {
  ASSIGN_OR_RETURN(const uint32_t rank, cursor.Number<uint32_t>());
  RETURN_IF_ERROR(cursor.context().limits().rank.Check(rank, "the rank"));
  entry.shape.resize(rank);
  for (uint32_t axis = rank; axis-- > 0;) {
    ASSIGN_OR_RETURN(entry.shape[axis], cursor.Number<int64_t>());
  }
  RETURN_IF_ERROR(ElementCount(entry.shape).status());
  ASSIGN_OR_RETURN(entry.type, cursor.Number<uint32_t>());
  ASSIGN_OR_RETURN(entry.offset, cursor.Number<uint64_t>());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<uint64_t> Header::Count(const std::string& key,
                                       uint64_t absent) const {
  const auto is_it = [&](const Field& field) { return field.key == key; };
  if (absl::c_none_of(fields, is_it)) return absent;
  const auto text = metadata.find(key);
  uint64_t count = 0;
  if (text != metadata.end() && absl::SimpleAtoi(text->second, &count))
    return count;
  return Malformed("its ", key, " is no whole number");
}

absl::StatusOr<Header> ReadHeader(Cursor& cursor, TensorTally& tally) {
  // An empty name, a rank, a type and an offset.
  constexpr uint64_t kLeastEntryBytes = 24;
  constexpr uint64_t kUsualAlignment = 32;
  RETURN_IF_ERROR(ReadVersion(cursor));
  Header header{.big_endian = cursor.big_endian()};
  ASSIGN_OR_RETURN(const uint64_t tensor_count, cursor.Number<uint64_t>());
  ASSIGN_OR_RETURN(const uint64_t field_count, cursor.Number<uint64_t>());
  RETURN_IF_ERROR(cursor.CheckRoom(tensor_count, kLeastEntryBytes, "tensors"));
  RETURN_IF_ERROR(cursor.context().limits().tensors.Check(
      tensor_count, "the count of tensors"));
  RETURN_IF_ERROR(ReadFields(cursor, field_count, header));
  for (uint64_t i = 0; i < tensor_count; ++i) {
    TensorEntry& entry = header.tensors.emplace_back();
    ASSIGN_OR_RETURN(entry.name, ReadName(cursor, "a tensor's name"));
    RETURN_IF_ERROR(tally.Add(entry.name));
    RETURN_IF_ERROR(InTensor(ReadTensorEntry(cursor, entry), entry.name));
  }
  ASSIGN_OR_RETURN(header.alignment,
                   header.Count("general.alignment", kUsualAlignment));
  if (!std::has_single_bit(header.alignment) || header.alignment > UINT32_MAX) {
    return Malformed("its general.alignment, ", header.alignment,
                     ", is no power of two of 32 bits");
  }
  header.data_offset = RoundUp(cursor.position(), header.alignment);
  return header;
}

}  // namespace loadstone::gguf
