#ifndef LOADSTONE_CORE_TENSOR_FILL_H_
#define LOADSTONE_CORE_TENSOR_FILL_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/read_ahead.h"
#include "core/tensor/box.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// Writes the tensor's bytes from `offset` on into all of `destination`. Neither
// needs any alignment. Reads only the stored bytes that the range needs, close
// neighbours aside, and uses a few megabytes of scratch memory whatever the
// sizes. A caller that fills many small tensors passes them one `read_ahead`.
//
// RANGE_OUT_OF_BOUNDS: the range passes the tensor's end.
// VALUE_OUT_OF_RANGE: a cast met a value that its integer type cannot hold.
absl::Status Fill(const LazyTensor& tensor, uint64_t offset,
                  absl::Span<char> destination, const Context& context,
                  ReadAhead* read_ahead = nullptr);

// Copies the elements that `box` selects, which lie within the tensor, to
// `out`. An element of under 8 bits gets a byte of its own.
absl::Status FillSelection(const LazyTensor& tensor, Box box, char* out,
                           const Context& context);

// All of a tensor's bytes. The caller has checked that they are few.
absl::StatusOr<std::string> FillString(const LazyTensor& tensor,
                                       const Context& context);

// All of the tensor's bytes, if they lie in memory just as Fill() would write
// them. They stay valid while any copy of `tensor` lives.
std::optional<absl::string_view> Borrow(const LazyTensor& tensor);

// As ByteFile::ImmutablePlace(), if that `extent` of the tensor's bytes lies
// there just as Fill() would write it.
absl::StatusOr<DiskPlace> ImmutablePlace(const LazyTensor& tensor,
                                         ByteExtent extent,
                                         const Context& context);

// How many bytes, up to `most_bytes`, a Fill() at `offset` should ask for to
// run at full speed. A transposed tensor wants a band that ends where one of
// its rows does; 0 means that size does not matter.
uint64_t PreferredFillBytes(const LazyTensor& tensor, uint64_t offset,
                            uint64_t most_bytes);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_FILL_H_
