#ifndef LOADSTONE_CORE_FORMATS_ONNX_WIRE_WIRE_READER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WIRE_WIRE_READER_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/base/status.h"
#include "core/formats/onnx/wire/fields.h"
#include "core/io/byte_file.h"

namespace loadstone::onnx {

// The bytes [begin, end) of a file.
struct Extent {
  uint64_t size() const { return end - begin; }

  uint64_t begin = 0;
  uint64_t end = 0;
};

struct Field {
  int number = 0;
  WireType type = WireType::kVarint;
  // Of a varint or fixed field.
  uint64_t value = 0;
  // Where its value lies.
  Extent extent;
};

// Reads protobuf's wire format from a file through a small buffer, so that what
// is skipped, such as weights, is never loaded.
//
// The first failure is kept: from then on there are no more fields, values are
// empty, and status() says why. So callers check once, at the end.
class WireReader {
 public:
  WireReader(FilePtr file, const Context& context);

  const FilePtr& file() const { return file_; }
  const Context& context() const { return context_; }
  const Limits& limits() const { return context_.limits(); }
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  // Takes the first field off `message`. False at its end.
  bool Next(Extent& message, Field& field);

  // These fail if the field is of another wire type.
  int64_t Int(const Field& field);
  Extent Message(const Field& field);
  std::string String(const Field& field);
  // A string within the limit on names.
  std::string Name(const Field& field);
  // Visits the elements, each a `type`, of one occurrence of a repeated field,
  // packed or not.
  void Elements(const Field& field, WireType type,
                absl::FunctionRef<void(uint64_t)> visit);
  // A StringStringEntryProto.
  std::pair<std::string, std::string> Entry(const Field& field);

  // Counts `bytes` against the limit on a header's size. Whatever is read is
  // counted already; callers add for objects that are far larger in memory
  // than in the file.
  bool Charge(uint64_t bytes);
  uint64_t charged_bytes() const { return charged_bytes_; }

  // Records `status` unless it is OK. Returns ok().
  bool Require(const absl::Status& status);
  template <typename... Parts>
  void Malformed(const Parts&... parts) {
    Require(Error(reason::kFileMalformed,
                  absl::StrCat(parts..., "; export the model again")));
  }

 private:
  // The `length` bytes at `offset`, which lie in the file. Empty on failure.
  absl::string_view Peek(uint64_t offset, uint64_t length);
  // Takes one number off the front of `from`.
  uint64_t Take(Extent& from, WireType type);
  void Overrun(const Extent& message, uint64_t length);
  bool Expect(const Field& field, WireType type);

  const FilePtr file_;
  const Context& context_;
  absl::Status status_;
  uint64_t charged_bytes_ = 0;
  uint64_t next_check_ = 0;
  std::string buffer_;
  absl::string_view window_;
  uint64_t window_offset_ = 0;
};

inline constexpr uint64_t kMaxVarintBytes = 10;

// Takes a varint off the front of `bytes`. False if it has no end.
inline bool TakeVarint(absl::string_view& bytes, uint64_t& value) {
  value = 0;
  for (size_t i = 0; i < bytes.size() && i < kMaxVarintBytes; ++i) {
    const auto byte = static_cast<uint8_t>(bytes[i]);
    value |= uint64_t{byte & 0x7fU} << (7 * i);
    if (byte < 0x80) {
      bytes.remove_prefix(i + 1);
      return true;
    }
  }
  return false;
}

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WIRE_WIRE_READER_H_
