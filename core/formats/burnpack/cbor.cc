#include "core/formats/burnpack/cbor.h"

#include <cbor.h>

#include <string>
#include <utility>

#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/number_text.h"

namespace loadstone::burnpack {
namespace {

using Token = CborReader::Token;

template <Token::Kind kKind, typename Number>
void OnNumber(void* token, Number number) {
  *static_cast<Token*>(token) = {.kind = kKind, .number = number};
}

template <Token::Kind kKind>
void OnOpenEnded(void* token) {
  *static_cast<Token*>(token) = {.kind = kKind, .indefinite = true};
}

void OnScalar(void* token, std::string text) {
  *static_cast<Token*>(token) = {.kind = Token::kScalar,
                                 .text = std::move(text)};
}

template <typename Number>
void OnNegative(void* token, Number number) {
  OnScalar(token, absl::StrCat(static_cast<int64_t>(~uint64_t{number})));
}

template <typename Number>
void OnFloat(void* token, Number number) {
  OnScalar(token, FloatText(number));
}

cbor_callbacks MakeCallbacks() {
  cbor_callbacks on = cbor_empty_callbacks;
  on.uint8 = OnNumber<Token::kUnsigned>;
  on.uint16 = OnNumber<Token::kUnsigned>;
  on.uint32 = OnNumber<Token::kUnsigned>;
  on.uint64 = OnNumber<Token::kUnsigned>;
  on.negint8 = OnNegative;
  on.negint16 = OnNegative;
  on.negint32 = OnNegative;
  on.negint64 = OnNegative;
  on.float2 = on.float4 = OnFloat;
  on.float8 = OnFloat;
  on.boolean = [](void* token, bool value) {
    OnScalar(token, value ? "true" : "false");
  };
  on.string = [](void* token, cbor_data data, auto size) {
    *static_cast<Token*>(token) = {
        .kind = Token::kText,
        .text = std::string(reinterpret_cast<const char*>(data), size)};
  };
  on.array_start = OnNumber<Token::kArray>;
  on.map_start = OnNumber<Token::kMap>;
  on.tag = OnNumber<Token::kTag>;
  on.indef_map_start = OnOpenEnded<Token::kMap>;
  // Strings in chunks can only be skipped, which is done as for an array.
  on.indef_array_start = on.string_start = on.byte_string_start =
      OnOpenEnded<Token::kArray>;
  on.indef_break = OnOpenEnded<Token::kBreak>;
  return on;
}

}  // namespace

absl::StatusOr<Token> CborReader::Next() {
  static const cbor_callbacks kCallbacks = MakeCallbacks();
  Token token;
  const cbor_decoder_result result =
      cbor_stream_decode(reinterpret_cast<cbor_data>(rest_.data()),
                         rest_.size(), &kCallbacks, &token);
  if (result.status != CBOR_DECODER_FINISHED || token.kind == Token::kBreak ||
      !IsValidUtf8(token.text)) {
    return Malformed("the Burnpack header is not valid CBOR");
  }
  rest_.remove_prefix(result.read);
  return token;
}

absl::StatusOr<Token> CborReader::Expect(Token::Kind kind,
                                         absl::string_view what) {
  ASSIGN_OR_RETURN(Token token, Next());
  if (token.kind == kind) return token;
  return Malformed("the Burnpack header lacks ", what, " where one belongs");
}

bool CborReader::NextIsText() const {
  return !rest_.empty() &&
         static_cast<uint8_t>(rest_[0]) >> 5 == CBOR_TYPE_STRING;
}

absl::StatusOr<uint64_t> CborReader::ReadUnsigned() {
  ASSIGN_OR_RETURN(const Token token,
                   Expect(Token::kUnsigned, "an unsigned integer"));
  return token.number;
}

absl::StatusOr<std::string> CborReader::ReadText() {
  ASSIGN_OR_RETURN(Token token, Expect(Token::kText, "a string"));
  return std::move(token.text);
}

absl::StatusOr<std::string> CborReader::ReadScalar() {
  ASSIGN_OR_RETURN(Token token, Next());
  if (token.kind == Token::kUnsigned) return absl::StrCat(token.number);
  if (token.kind == Token::kText || token.kind == Token::kScalar) {
    return std::move(token.text);
  }
  return Malformed("the Burnpack header lacks a scalar where one belongs");
}

absl::Status CborReader::ReadItems(
    const Token& container, absl::FunctionRef<absl::Status()> read_item) {
  for (uint64_t i = 0;
       container.indefinite ? !absl::ConsumePrefix(&rest_, "\xFF")
                            : i < container.number;
       ++i) {
    RETURN_IF_ERROR(read_item());
  }
  return absl::OkStatus();
}

absl::Status CborReader::ReadArray(
    absl::FunctionRef<absl::Status()> read_item) {
  ASSIGN_OR_RETURN(const Token array, Expect(Token::kArray, "an array"));
  return ReadItems(array, read_item);
}

absl::Status CborReader::ReadMap(
    absl::FunctionRef<absl::Status(const std::string&)> read_value) {
  ASSIGN_OR_RETURN(const Token map, Expect(Token::kMap, "a map"));
  return ReadItems(map, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::string key, ReadText());
    return read_value(key);
  });
}

absl::Status CborReader::Skip(uint64_t depth) {
  RETURN_IF_ERROR(
      limits_.nesting_depth.Check(depth, "the depth of the Burnpack header"));
  ASSIGN_OR_RETURN(const Token token, Next());
  if (token.kind == Token::kTag) return Skip(depth + 1);
  if (token.kind != Token::kArray && token.kind != Token::kMap) {
    return absl::OkStatus();
  }
  return ReadItems(token, [&]() -> absl::Status {
    if (token.kind == Token::kMap) RETURN_IF_ERROR(Skip(depth + 1));
    return Skip(depth + 1);
  });
}

template <typename Encode>
CborWriter& CborWriter::Head(Encode encode, uint64_t argument) {
  unsigned char head[1 + sizeof(argument)];
  bytes_.append(head, head + encode(argument, head, sizeof(head)));
  return *this;
}

CborWriter& CborWriter::Unsigned(uint64_t value) {
  return Head(cbor_encode_uint, value);
}

CborWriter& CborWriter::Text(absl::string_view text) {
  Head(cbor_encode_string_start, text.size());
  bytes_.append(text.data(), text.size());
  return *this;
}

CborWriter& CborWriter::Array(uint64_t count) {
  return Head(cbor_encode_array_start, count);
}

CborWriter& CborWriter::Map(uint64_t count) {
  return Head(cbor_encode_map_start, count);
}

}  // namespace loadstone::burnpack
