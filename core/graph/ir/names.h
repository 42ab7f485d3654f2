#ifndef LOADSTONE_CORE_GRAPH_IR_NAMES_H_
#define LOADSTONE_CORE_GRAPH_IR_NAMES_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace loadstone::graph {

// Hands out names, no two alike.
class UniqueNames {
 public:
  // `wanted` if it is free, else that with "_2", "_3" and so on.
  std::string Claim(const std::string& wanted);

 private:
  // Each name taken, with the last suffix tried on it.
  absl::flat_hash_map<std::string, uint64_t> taken_;
};

// `text` if it is UTF-8, which ONNX does not enforce; else with escapes.
std::string AsUtf8(absl::string_view text);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_NAMES_H_
