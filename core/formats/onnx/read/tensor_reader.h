#ifndef LOADSTONE_CORE_FORMATS_ONNX_READ_TENSOR_READER_H_
#define LOADSTONE_CORE_FORMATS_ONNX_READ_TENSOR_READER_H_

#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/formats/onnx/wire/wire_reader.h"
#include "core/graph/ir/constant.h"
#include "core/io/folder.h"

namespace loadstone::onnx {

struct StoredTensor {
  std::string name;
  graph::Constant constant;
};

// Reads TensorProto and SparseTensorProto messages, leaving their data where
// it lies. A failure gives nothing and is recorded in the WireReader.
class TensorReader {
 public:
  // External data is sought beside `path` in `folder`.
  TensorReader(WireReader& wire, const Folder& folder, std::string path)
      : wire_(wire), folder_(folder), path_(std::move(path)) {}

  std::optional<StoredTensor> ReadDense(const Field& field);
  // Gives the dense tensor that it stands for.
  std::optional<StoredTensor> ReadSparse(const Field& field);

 private:
  struct Header;

  Header ReadHeader(Extent message);
  void ReadDims(const Field& field, Shape& shape);
  absl::StatusOr<graph::Constant> Locate(const Header& header);
  absl::StatusOr<graph::Constant> ReadStrings(const Header& header);
  absl::StatusOr<LazyTensor> LocateTyped(const Header& header, DataType dtype);
  absl::StatusOr<LazyTensor> LocateExternal(const Header& header,
                                            DataType dtype);
  absl::StatusOr<graph::Constant> Densify(const graph::Constant& values,
                                          const graph::Constant& indices,
                                          const Shape& shape);
  std::optional<StoredTensor> Finish(std::string name,
                                     absl::StatusOr<graph::Constant> constant);

  WireReader& wire_;
  const Folder& folder_;
  const std::string path_;
  std::map<std::string, FilePtr> external_files_;
  uint64_t tensor_count_ = 0;
  uint64_t densified_bytes_ = 0;
};

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_READ_TENSOR_READER_H_
