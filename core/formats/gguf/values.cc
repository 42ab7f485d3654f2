#include "core/formats/gguf/values.h"

#include <charconv>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/number_text.h"
#include "core/formats/common/top_level_key.h"

namespace loadstone::gguf {
namespace {

enum ValueType : uint32_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64,
};

// A string or an array may take more.
absl::StatusOr<uint64_t> LeastSize(uint32_t type) {
  constexpr uint64_t kSizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};
  if (type < std::size(kSizes)) return kSizes[type];
  return Malformed("a value has the unknown type ", type);
}

struct ArrayHead {
  uint32_t item_type = 0;
  uint64_t count = 0;
  uint64_t least_item_size = 0;
};

absl::StatusOr<ArrayHead> ReadArrayHead(Cursor& cursor) {
  ArrayHead head;
  ASSIGN_OR_RETURN(head.item_type, cursor.Number<uint32_t>());
  ASSIGN_OR_RETURN(head.count, cursor.Number<uint64_t>());
  ASSIGN_OR_RETURN(head.least_item_size, LeastSize(head.item_type));
  RETURN_IF_ERROR(
      cursor.CheckRoom(head.count, head.least_item_size, "array items"));
  return head;
}

absl::Status SkipArray(Cursor& cursor, uint64_t depth) {
  RETURN_IF_ERROR(cursor.context().limits().nesting_depth.Check(
      depth, "the depth of an array"));
  ASSIGN_OR_RETURN(const ArrayHead head, ReadArrayHead(cursor));
  if (head.item_type != kString && head.item_type != kArray)
    return cursor.Bytes(head.count * head.least_item_size).status();
  for (uint64_t i = 0; i < head.count; ++i) {
    RETURN_IF_ERROR(head.item_type == kString ? cursor.String().status()
                                              : SkipArray(cursor, depth + 1));
  }
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<v1::ConfigEntry> ReadNumber(Cursor& cursor) {
  ASSIGN_OR_RETURN(const T number, cursor.Number<T>());
  v1::ConfigEntry entry;
  if constexpr (std::is_floating_point_v<T>) {
    entry.set_float_value(number);
  } else if (std::in_range<int64_t>(number)) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an I8 is a number.
    entry.set_int_value(number);
  } else {
    entry.set_big_int_value(absl::StrCat(static_cast<uint64_t>(number)));
  }
  return entry;
}

// Any value but an array.
absl::StatusOr<v1::ConfigEntry> ReadScalar(Cursor& cursor, uint32_t type) {
  switch (type) {
    case kU8:
      return ReadNumber<uint8_t>(cursor);
    case kI8:
      return ReadNumber<int8_t>(cursor);
    case kU16:
      return ReadNumber<uint16_t>(cursor);
    case kI16:
      return ReadNumber<int16_t>(cursor);
    case kU32:
      return ReadNumber<uint32_t>(cursor);
    case kI32:
      return ReadNumber<int32_t>(cursor);
    case kU64:
      return ReadNumber<uint64_t>(cursor);
    case kI64:
      return ReadNumber<int64_t>(cursor);
    case kF32:
      return ReadNumber<float>(cursor);
    case kF64:
      return ReadNumber<double>(cursor);
    case kBool: {
      ASSIGN_OR_RETURN(const uint8_t byte, cursor.Number<uint8_t>());
      v1::ConfigEntry entry;
      entry.set_bool_value(byte != 0);
      return entry;
    }
    case kString: {
      ASSIGN_OR_RETURN(const absl::string_view text, cursor.String());
      return TextEntry(text);
    }
    default:
      return Malformed("a value has the unknown type ", type);
  }
}

// "1e-05", where the widened value would give "9.999999747378752e-06".
std::string ShortFloatText(float value) {
  char digits[32];
  const char* end = std::to_chars(digits, digits + sizeof(digits), value).ptr;
  double shortest = 0;
  return FloatText(
      absl::SimpleAtod(absl::string_view(digits, end - digits), &shortest)
          ? shortest
          : value);
}

// An array of more than `most_items` becomes an opaque value.
absl::Status AddValue(Cursor& cursor, absl::string_view key, uint32_t type,
                      uint64_t most_items, ConfigBuilder& builder) {
  if (type != kArray) {
    ASSIGN_OR_RETURN(v1::ConfigEntry scalar, ReadScalar(cursor, type));
    return builder.Add(key, std::move(scalar));
  }
  ASSIGN_OR_RETURN(const ArrayHead head, ReadArrayHead(cursor));
  v1::ConfigEntry entry;
  if (head.count > most_items) {
    entry.set_opaque_value(absl::StrCat(
        head.count, " items; to read them, give this key as top_level_key"));
    return builder.Add(key, std::move(entry));
  }
  entry.mutable_list_value();
  RETURN_IF_ERROR(builder.Open(key, std::move(entry)));
  for (uint64_t i = 0; i < head.count; ++i) {
    RETURN_IF_ERROR(
        AddValue(cursor, absl::StrCat(i), head.item_type, UINT64_MAX, builder));
  }
  builder.Close(/*drop_if_empty=*/false);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<std::string>> ReadValueText(Cursor& cursor,
                                                         uint32_t type) {
  // A chat template fits; a whole tokenizer as JSON does not.
  constexpr uint64_t kLongestText = 64 * kKiB;
  if (type == kArray) {
    RETURN_IF_ERROR(SkipArray(cursor, 1));
    return std::nullopt;
  }
  if (type == kString) {
    ASSIGN_OR_RETURN(const absl::string_view text, cursor.String());
    if (text.size() > kLongestText) return std::nullopt;
    return IsValidUtf8(text) ? std::string(text) : Printable(text);
  }
  ASSIGN_OR_RETURN(const v1::ConfigEntry entry, ReadScalar(cursor, type));
  if (type == kBool) return std::string(entry.bool_value() ? "true" : "false");
  if (type == kF32) return ShortFloatText(entry.float_value());
  if (type == kF64) return FloatText(entry.float_value());
  return entry.has_int_value() ? absl::StrCat(entry.int_value())
                               : entry.big_int_value();
}

absl::StatusOr<Config> MakeConfig(Cursor& cursor,
                                  absl::Span<const Field> fields,
                                  absl::string_view top_level_key) {
  // The arrays of a large tokenizer have a million items together, which would
  // pass the limit on a config's size and so hide all other values.
  constexpr uint64_t kMostItemsUnasked = 100'000;
  ConfigBuilder builder(cursor.context().limits());
  for (const Field& field : fields) {
    if (top_level_key.empty() || field.key != top_level_key) continue;
    cursor.Seek(field.position);
    RETURN_IF_ERROR(AddValue(cursor, "", field.type, UINT64_MAX, builder));
    return std::move(builder).Finish();
  }
  v1::ConfigEntry root;
  root.mutable_map_value();
  RETURN_IF_ERROR(builder.Open("", std::move(root)));
  std::vector<std::string> other_keys;
  for (const Field& field : fields) {
    const std::optional<absl::string_view> name =
        top_level_key.empty() ? absl::string_view(field.key)
                              : NameUnder(top_level_key, field.key);
    if (!name.has_value()) {
      other_keys.push_back(field.key);
      continue;
    }
    cursor.Seek(field.position);
    RETURN_IF_ERROR(
        AddValue(cursor, *name, field.type, kMostItemsUnasked, builder));
  }
  if (!top_level_key.empty() && other_keys.size() == fields.size())
    return KeyNotFound(top_level_key, std::move(other_keys));
  return std::move(builder).Finish();
}

}  // namespace loadstone::gguf
