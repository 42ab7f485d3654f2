#include "core/tensor/output_file.h"

#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/tensor/fill.h"

namespace loadstone {

void OutputFile::AppendBytes(std::string bytes) {
  const Shape shape = {static_cast<int64_t>(bytes.size())};
  AppendTensor("",
               *LazyTensor::FromBytes(std::move(bytes), DATA_TYPE_U8, shape));
}

void OutputFile::AppendTensor(std::string name, LazyTensor tensor) {
  if (tensor.size_bytes() == 0) return;
  size_bytes_ += tensor.size_bytes();
  pieces_.push_back({std::move(name), std::move(tensor)});
}

absl::StatusOr<std::string> OutputFile::FillString(
    const Context& context) const {
  std::string bytes(size_bytes_, '\0');
  absl::Span<char> rest = absl::MakeSpan(bytes);
  for (const Piece& piece : pieces_) {
    RETURN_IF_ERROR(Fill(piece.content, 0,
                         rest.first(piece.content.size_bytes()), context));
    rest.remove_prefix(piece.content.size_bytes());
  }
  return bytes;
}

}  // namespace loadstone
