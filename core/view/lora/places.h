#ifndef LOADSTONE_CORE_VIEW_LORA_PLACES_H_
#define LOADSTONE_CORE_VIEW_LORA_PLACES_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/tensor/named_tensor.h"
#include "core/view/lora/adapter.h"
#include "core/view/workspace.h"

namespace loadstone::view::lora {

// Finds the model's tensors by the names that an adapter has for them. The two
// may differ by a prefix: transformers adds or drops one, such as "model.",
// when it loads a checkpoint into a class with or without a head. A place is a
// position in the entries.
class Places {
 public:
  // `entries` must outlive this. They may grow, but keep their names.
  explicit Places(const std::vector<Entry>& entries);

  // Chooses the prefix for all later calls. If `is_alone`, the network is the
  // only one that is being merged, and so the model may be that component.
  void Align(const std::string& component, const Network& network,
             bool is_alone);

  // The place of a tensor, and of a layer's parameter such as "weight".
  std::optional<size_t> Find(absl::string_view name) const;
  std::optional<size_t> Find(const Module& module,
                             absl::string_view parameter) const;

  // Makes the last entry known.
  void NoteAdded();

  // STEP_NOT_APPLICABLE for `stored`, which was looked for as `name`.
  absl::Status NoPlace(const NamedTensor& stored, absl::string_view name) const;

 private:
  struct Alignment {
    // Taken from the start of the adapter's names, and then put there.
    std::string dropped;
    std::string added;
  };

  void IndexFlatNames();
  std::optional<size_t> FindAs(const Alignment& alignment,
                               absl::string_view name, bool is_flat) const;
  bool HasLayer(const Alignment& alignment, const Module& module,
                const Network& network) const;

  const std::vector<Entry>& entries_;
  absl::flat_hash_map<std::string, size_t> by_name_;
  // With underscores for all dots but the last. Nothing where that is the same
  // for two tensors.
  absl::flat_hash_map<std::string, std::optional<size_t>> by_flat_name_;
  // Nothing if the model has no part for one of several components.
  std::optional<Alignment> alignment_;
  // Whether names that the alignment does not find are tried as they are.
  bool is_alone_ = true;
};

}  // namespace loadstone::view::lora

#endif  // LOADSTONE_CORE_VIEW_LORA_PLACES_H_
