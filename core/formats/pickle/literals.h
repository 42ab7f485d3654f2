#ifndef LOADSTONE_CORE_FORMATS_PICKLE_LITERALS_H_
#define LOADSTONE_CORE_FORMATS_PICKLE_LITERALS_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"

// Python's spellings of values, read and written. The parsers give nothing for
// text that Python would refuse.
namespace loadstone::pickle {

// Integers of thousands of digits, which Python refuses to print too, become
// opaque instances.
std::optional<Value> ParseDecimal(absl::string_view text, Heap& heap);
Value ParseTwosComplement(absl::string_view little_endian, Heap& heap);

// A Python 2 str as repr() writes it, with its quotes.
std::optional<std::string> ParseQuotedString(absl::string_view text);
// The raw-unicode-escape encoding, as UTF-8.
std::optional<std::string> ParseRawUnicode(absl::string_view text);
// What str.encode("latin1") gives.
std::optional<std::string> EncodeLatin1(absl::string_view utf8);

// Close to Python's repr(), in valid UTF-8 and cut off after a few hundred
// bytes.
std::string Repr(Value value);

}  // namespace loadstone::pickle

#endif  // LOADSTONE_CORE_FORMATS_PICKLE_LITERALS_H_
