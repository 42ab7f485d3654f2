#include "core/formats/pickle/literals.h"

#include <openssl/bn.h>
#include <openssl/crypto.h>

#include <charconv>
#include <cstring>
#include <memory>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"
#include "core/formats/common/number_text.h"

namespace loadstone::pickle {
namespace {

// Converting to decimal takes quadratic time.
constexpr size_t kMaxIntegerBytes = 1024;
constexpr size_t kMaxIntegerDigits = 4300;
constexpr size_t kMaxReprBytes = 256;

Value HugeInteger(Heap& heap) {
  Object* object = heap.NewObject(Object::kInstance);
  object->callable = Value::Chars(Value::kGlobal, "builtins.int");
  return Value::Of(object);
}

// Surrogates are encoded like the rest, as the binary protocols do.
void AppendUtf8(uint32_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80 >> trailing) | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
  }
}

void AppendRepr(Value value, std::string& out);

void AppendItems(absl::Span<const Value> items, absl::string_view brackets,
                 std::string& out) {
  out += brackets[0];
  for (size_t i = 0; i < items.size() && out.size() <= kMaxReprBytes; ++i) {
    if (i > 0) out += ", ";
    AppendRepr(items[i], out);
  }
  out += brackets[1];
}

// Each level adds a bracket, so the limit on bytes bounds the recursion too.
void AppendObject(const Object& object, std::string& out) {
  if (object.kind == Object::kInstance) {
    out += object.class_name().empty()
               ? "object"
               : Printable(object.class_name().substr(0, kMaxReprBytes));
    if (!object.arguments.elements().empty()) {
      AppendItems(object.arguments.elements(), "()", out);
    }
  } else if (object.kind == Object::kTuple) {
    AppendItems(object.items, "()", out);
    if (object.items.size() == 1) out.insert(out.size() - 1, 1, ',');
  } else if (object.kind == Object::kList || object.kind == Object::kSet) {
    AppendItems(object.items, object.kind == Object::kList ? "[]" : "{}", out);
  } else {
    out += object.kind == Object::kDict ? "{...}" : "<storage>";
  }
}

void AppendRepr(Value value, std::string& out) {
  const absl::string_view text = value.text().substr(0, kMaxReprBytes + 4);
  switch (value.kind()) {
    case Value::kNone:
      return absl::StrAppend(&out, "None");
    case Value::kBool:
      return absl::StrAppend(&out, value.is_true() ? "True" : "False");
    case Value::kInt:
      return absl::StrAppend(&out, *value.integer());
    case Value::kFloat:
      return absl::StrAppend(&out, FloatText(value.real()));
    case Value::kBigInt:
    case Value::kGlobal:
      return absl::StrAppend(&out, Printable(text));
    case Value::kText:
      return absl::StrAppend(&out, "'", Printable(text), "'");
    case Value::kBytes:
      return absl::StrAppend(&out, "b'", Printable(text), "'");
    case Value::kFileBytes:
      return absl::StrAppend(&out, "b'...'");
    case Value::kObject:
      return AppendObject(*value.object(), out);
  }
}

}  // namespace

std::optional<Value> ParseDecimal(absl::string_view text, Heap& heap) {
  const absl::string_view digits = absl::StripPrefix(text, "-");
  if (digits.empty() || !absl::c_all_of(digits, absl::ascii_isdigit)) {
    return std::nullopt;
  }
  if (int64_t value = 0; absl::SimpleAtoi(text, &value))
    return Value::Int(value);
  if (digits.size() > kMaxIntegerDigits) return HugeInteger(heap);
  return heap.NewChars(Value::kBigInt, text);
}

Value ParseTwosComplement(absl::string_view little_endian, Heap& heap) {
  if (little_endian.empty()) return Value::Int(0);
  if (little_endian.size() > kMaxIntegerBytes) return HugeInteger(heap);
  const bool negative = (little_endian.back() & 0x80) != 0;
  if (int64_t value = negative ? -1 : 0;
      little_endian.size() <= sizeof(value)) {
    std::memcpy(&value, little_endian.data(), little_endian.size());
    return Value::Int(value);
  }
  std::string magnitude(little_endian);
  if (negative) {
    for (char& byte : magnitude) byte = ~byte;
  }
  const std::unique_ptr<BIGNUM, void (*)(BIGNUM*)> number(
      BN_lebin2bn(reinterpret_cast<const unsigned char*>(magnitude.data()),
                  magnitude.size(), nullptr),
      BN_free);
  BN_add_word(number.get(), negative ? 1 : 0);
  BN_set_negative(number.get(), negative ? 1 : 0);
  char* decimal = BN_bn2dec(number.get());
  const Value value = *ParseDecimal(decimal, heap);
  OPENSSL_free(decimal);
  return value;
}

std::optional<std::string> ParseQuotedString(absl::string_view text) {
  if (text.size() < 2 || text.front() != text.back() ||
      (text.front() != '\'' && text.front() != '"')) {
    return std::nullopt;
  }
  text = text.substr(1, text.size() - 2);
  // C lets \x take any number of digits, so its unescaping would not do.
  std::string bytes;
  while (!text.empty()) {
    const size_t size = text[0] != '\\'                 ? 1
                        : absl::StartsWith(text, "\\x") ? 4
                                                        : 2;
    std::string piece(text.substr(0, size));
    if (piece.size() < size || (size > 1 && !absl::CUnescape(piece, &piece))) {
      return std::nullopt;
    }
    bytes += piece;
    text.remove_prefix(size);
  }
  return bytes;
}

std::optional<std::string> ParseRawUnicode(absl::string_view text) {
  std::string utf8;
  while (!text.empty()) {
    uint32_t code = static_cast<uint8_t>(text[0]);
    size_t size = 1;
    if (absl::StartsWith(text, "\\u") || absl::StartsWith(text, "\\U")) {
      size = text[1] == 'u' ? 6 : 10;
      if (size > text.size()) return std::nullopt;
      const char* end = text.data() + size;
      if (std::from_chars(text.data() + 2, end, code, 16).ptr != end ||
          code > 0x10FFFF) {
        return std::nullopt;
      }
    }
    AppendUtf8(code, utf8);
    text.remove_prefix(size);
  }
  return utf8;
}

std::optional<std::string> EncodeLatin1(absl::string_view utf8) {
  std::string bytes;
  bytes.reserve(utf8.size());
  for (size_t i = 0; i < utf8.size(); ++i) {
    const auto lead = static_cast<uint8_t>(utf8[i]);
    if (lead < 0x80) {
      bytes += utf8[i];
    } else if ((lead == 0xC2 || lead == 0xC3) && i + 1 < utf8.size()) {
      bytes += static_cast<char>((lead << 6) | (utf8[++i] & 0x3F));
    } else {
      return std::nullopt;
    }
  }
  return bytes;
}

std::string Repr(Value value) {
  std::string text;
  AppendRepr(value, text);
  return Abbreviate(text, kMaxReprBytes);
}

}  // namespace loadstone::pickle
