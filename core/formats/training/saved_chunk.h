#ifndef LOADSTONE_CORE_FORMATS_TRAINING_SAVED_CHUNK_H_
#define LOADSTONE_CORE_FORMATS_TRAINING_SAVED_CHUNK_H_

#include "absl/status/statusor.h"
#include "core/formats/common/file_range.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::training {

// The tensor of this type and shape that torch.save wrote into `saved`. A large
// checkpoint has a great many, so each is parsed only when it is first read;
// that read fails with FILE_MALFORMED if the range holds anything else.
absl::StatusOr<LazyTensor> MakeSavedChunk(FileRange saved, DataType dtype,
                                          const Shape& shape);

}  // namespace loadstone::training

#endif  // LOADSTONE_CORE_FORMATS_TRAINING_SAVED_CHUNK_H_
