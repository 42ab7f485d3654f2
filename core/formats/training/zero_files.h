#ifndef LOADSTONE_CORE_FORMATS_TRAINING_ZERO_FILES_H_
#define LOADSTONE_CORE_FORMATS_TRAINING_ZERO_FILES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/context.h"
#include "core/formats/common/read_options.h"
#include "core/io/byte_file.h"
#include "core/tensor/lazy_tensor.h"

// What the two kinds of file in a ZeRO checkpoint say. Both readers add to
// `pickle_work`.
namespace loadstone::training {

// One rank's `*_optim_states.pt`.
struct OptimizerStates {
  int64_t stage = 0;
  int64_t rank_count = 0;
  // This rank's share of each parameter group, with one axis.
  std::vector<LazyTensor> groups;
  // For each group, the elements that follow each parameter. May be empty.
  std::vector<std::vector<int64_t>> paddings;
};

struct Parameter {
  std::string name;
  Shape shape;
};

// A `*_model_states.pt`.
struct ModelStates {
  // The trained parameters of each group, in the order of their elements.
  std::vector<std::vector<Parameter>> groups;
  std::vector<Parameter> frozen;
  // Of each frozen parameter: all of it, or under stage 3 this rank's share.
  std::map<std::string, LazyTensor> frozen_shares;
  std::map<std::string, LazyTensor> buffers;
  // The size in bytes of every tensor in the module's state dict.
  std::map<std::string, uint64_t> module_bytes;
  // From a tied parameter's name to that of its source.
  std::map<std::string, std::string> tied;
};

absl::StatusOr<OptimizerStates> ReadOptimizerStates(const FilePtr& file,
                                                    const ReadOptions& options,
                                                    uint64_t& pickle_work,
                                                    const Context& context);
absl::StatusOr<ModelStates> ReadModelStates(const FilePtr& file,
                                            const ReadOptions& options,
                                            uint64_t& pickle_work,
                                            const Context& context);

// FORMAT_UNSUPPORTED for a checkpoint that is laid out as `how` says.
absl::Status UnreadZeroLayout(absl::string_view how);

}  // namespace loadstone::training

#endif  // LOADSTONE_CORE_FORMATS_TRAINING_ZERO_FILES_H_
