#ifndef LOADSTONE_CORE_GRAPH_IR_FINDINGS_H_
#define LOADSTONE_CORE_GRAPH_IR_FINDINGS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace loadstone::graph {

// A list of messages. It keeps the first thousand, and only counts the rest.
class Notes {
 public:
  void Add(std::string text);
  // Calls `make` only if its sentence would be kept.
  void AddLazily(absl::FunctionRef<std::string()> make);
  void Append(const Notes& other);

  uint64_t count() const { return count_; }
  const std::vector<std::string>& kept() const { return kept_; }
  // Those kept, and a last one that counts the rest.
  std::vector<std::string> Lines() const;

 private:
  std::vector<std::string> kept_;
  uint64_t count_ = 0;
};

// What is wrong with a model, gathered so that it can be reported all at once.
// Each entry names its node; see Describe().
struct Findings {
  // GRAPH_INVALID with as many errors as fit in a status, if there are any.
  absl::Status ToStatus(
      absl::string_view remedy = "Repair the model or export it again") const;

  // The model cannot run.
  Notes errors;
  Notes warnings;
};

// All the errors behind a status that ToStatus() made; none for any other.
std::vector<std::string> ProblemsOf(const absl::Status& status);

}  // namespace loadstone::graph

#endif  // LOADSTONE_CORE_GRAPH_IR_FINDINGS_H_
