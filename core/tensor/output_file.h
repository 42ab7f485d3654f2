#ifndef LOADSTONE_CORE_TENSOR_OUTPUT_FILE_H_
#define LOADSTONE_CORE_TENSOR_OUTPUT_FILE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/context.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone {

// A file to be written, as a run of lazy pieces, so that any of its bytes can
// be produced in bounded memory.
class OutputFile {
 public:
  struct Piece {
    // The tensor's name, for errors. Empty for literal bytes.
    std::string name;
    LazyTensor content;
  };

  explicit OutputFile(std::string path) : path_(std::move(path)) {}

  void AppendBytes(std::string bytes);
  void AppendTensor(std::string name, LazyTensor tensor);

  // Relative, as NormalizePath() gives it.
  const std::string& path() const { return path_; }
  uint64_t size_bytes() const { return size_bytes_; }
  // None is empty.
  const std::vector<Piece>& pieces() const { return pieces_; }

  // The whole file. The caller has checked that it is small.
  absl::StatusOr<std::string> FillString(const Context& context) const;

 private:
  std::string path_;
  std::vector<Piece> pieces_;
  uint64_t size_bytes_ = 0;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_OUTPUT_FILE_H_
