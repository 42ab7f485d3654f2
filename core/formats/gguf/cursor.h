#ifndef LOADSTONE_CORE_FORMATS_GGUF_CURSOR_H_
#define LOADSTONE_CORE_FORMATS_GGUF_CURSOR_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/base/status.h"
#include "core/io/byte_file.h"

namespace loadstone::gguf {

// Reads a header's numbers and strings. A header does not state its size, so
// this fetches ever larger pieces of the file, and keeps them: the megabytes of
// a tokenizer take a handful of reads. The file and context must outlive it.
//
// FILE_TRUNCATED, LIMIT_EXCEEDED: something ends past the file or the limit.
class Cursor {
 public:
  Cursor(const ByteFile& file, const Context& context)
      : file_(file), context_(context) {}

  const Context& context() const { return context_; }

  bool big_endian() const { return big_endian_; }
  void set_big_endian() { big_endian_ = true; }

  uint64_t position() const { return position_; }
  // To where the cursor has been before.
  void Seek(uint64_t position) { position_ = position; }

  // Fails unless `count` items of at least `size` bytes can follow. `what`
  // names them, in the plural.
  absl::Status CheckRoom(uint64_t count, uint64_t size,
                         absl::string_view what) const;

  // These results are valid until the cursor moves on.
  absl::StatusOr<absl::string_view> Bytes(uint64_t size);
  absl::StatusOr<absl::string_view> String();

  template <typename T>
  absl::StatusOr<T> Number() {
    ASSIGN_OR_RETURN(const absl::string_view stored, Bytes(sizeof(T)));
    std::array<char, sizeof(T)> bytes;
    std::copy_n(stored.data(), sizeof(T), bytes.begin());
    if (big_endian_) std::reverse(bytes.begin(), bytes.end());
    return std::bit_cast<T>(bytes);
  }

 private:
  const ByteFile& file_;
  const Context& context_;
  // The start of the file.
  std::string fetched_;
  uint64_t position_ = 0;
  uint64_t reads_ = 0;
  bool big_endian_ = false;
};

}  // namespace loadstone::gguf

#endif  // LOADSTONE_CORE_FORMATS_GGUF_CURSOR_H_
