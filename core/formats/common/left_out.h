#ifndef LOADSTONE_CORE_FORMATS_COMMON_LEFT_OUT_H_
#define LOADSTONE_CORE_FORMATS_COMMON_LEFT_OUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/tensor/named_tensor.h"

namespace loadstone {

// Tensor data of one kind that a file holds and its manifest leaves out.
class LeftOut {
 public:
  // `noun` is singular, such as "tensor". `what` follows the amount and says
  // why the data is left out. `remedy` must work for every place.
  LeftOut(absl::string_view noun, absl::string_view what,
          absl::string_view remedy)
      : noun_(noun), what_(what), remedy_(remedy) {}

  void Add(absl::string_view place, uint64_t bytes);

  // Warns of how much was added and where, if anything was. Call it once the
  // checkpoint has its tensors: if it has none, reading it becomes an error.
  void ReportTo(Checkpoint& checkpoint) const;

 private:
  std::string noun_;
  std::string what_;
  std::string remedy_;
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;
  std::vector<std::string> places_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_FORMATS_COMMON_LEFT_OUT_H_
