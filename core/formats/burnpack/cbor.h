#ifndef LOADSTONE_CORE_FORMATS_BURNPACK_CBOR_H_
#define LOADSTONE_CORE_FORMATS_BURNPACK_CBOR_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"

namespace loadstone::burnpack {

// Reads CBOR an item at a time. Unlike libcbor's tree, it allocates nothing for
// the counts that the input claims.
class CborReader {
 public:
  struct Token {
    enum Kind { kOther, kUnsigned, kText, kScalar, kArray, kMap, kTag, kBreak };
    Kind kind = kOther;
    // An unsigned integer's value, or a container's count.
    uint64_t number = 0;
    // For a container: it ends with a break, and has no count.
    bool indefinite = false;
    // Text, or a number or boolean written out.
    std::string text;
  };

  CborReader(absl::string_view bytes, const Limits& limits)
      : rest_(bytes), limits_(limits) {}

  bool NextIsText() const;
  bool NextIsNull() const { return !rest_.empty() && rest_[0] == '\xF6'; }
  absl::StatusOr<uint64_t> ReadUnsigned();
  absl::StatusOr<std::string> ReadText();
  // A number, boolean or text, as text.
  absl::StatusOr<std::string> ReadScalar();
  // The callbacks must read or skip one value.
  absl::Status ReadArray(absl::FunctionRef<absl::Status()> read_item);
  absl::Status ReadMap(
      absl::FunctionRef<absl::Status(const std::string& key)> read_value);
  absl::Status Skip(uint64_t depth = 1);

 private:
  absl::StatusOr<Token> Next();
  absl::StatusOr<Token> Expect(Token::Kind kind, absl::string_view what);
  absl::Status ReadItems(const Token& container,
                         absl::FunctionRef<absl::Status()> read_item);

  absl::string_view rest_;
  const Limits& limits_;
};

// Writes definite lengths and shortest integers, as Burn does.
class CborWriter {
 public:
  CborWriter& Unsigned(uint64_t value);
  CborWriter& Text(absl::string_view text);
  CborWriter& Array(uint64_t count);
  CborWriter& Map(uint64_t count);

  const std::string& bytes() const { return bytes_; }

 private:
  template <typename Encode>
  CborWriter& Head(Encode encode, uint64_t argument);

  std::string bytes_;
};

}  // namespace loadstone::burnpack

#endif  // LOADSTONE_CORE_FORMATS_BURNPACK_CBOR_H_
