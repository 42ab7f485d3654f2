#ifndef LOADSTONE_CORE_VIEW_LORA_TIES_H_
#define LOADSTONE_CORE_VIEW_LORA_TIES_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/context.h"
#include "core/io/byte_file.h"
#include "core/view/workspace.h"

namespace loadstone::view::lora {

// Whether `name` is that of a language model's table of tokens, or of the
// output layer's weight, which may be tied to it.
bool IsEmbeddingName(absl::string_view name);
bool IsOutputLayerName(absl::string_view name);

// What a model's config, which may be null, gives for "tie_word_embeddings".
absl::StatusOr<std::optional<bool>> ReadTieOption(const ByteFile* config,
                                                  const Context& context);

// Whether the stored names of a view's `tensors` show that an adapter replaced
// the embedding or the output layer, and left the two different.
bool WasUntiedByMerge(absl::Span<const NamedTensor> tensors);

// Whether a view that merges has changed the embedding or the output layer of
// `stored`, and left the two different. A loader that ties them would ignore
// the output layer.
bool NeedsUntiedConfig(absl::Span<const NamedTensor> tensors,
                       absl::Span<const NamedTensor> stored);
// `config` with "tie_word_embeddings" false.
std::string UntiedConfig(std::string config);

// Which of a model's tensors are one parameter once it is loaded, so that a
// change to one is a change to all. Tensors are known by their positions.
class Ties {
 public:
  // Tensors are tied if they are stored as one. The config's `option` overrules
  // that for the output layer: it parts the layer, or ties a stored copy.
  Ties(const std::vector<Entry>& entries, std::optional<bool> option);

  // `place` and all that is tied to it.
  std::vector<size_t> GroupOf(size_t place) const;
  void Untie(size_t place);

  // The embedding, if the model stores no output layer because that is tied.
  std::optional<size_t> unstored_output() const { return unstored_output_; }
  // Call it once the output layer has a tensor of its own.
  void NoteOutputStored() { unstored_output_.reset(); }

 private:
  // Each group is a ring: a place leads to the next, and the last to the first.
  std::vector<size_t> next_;
  std::optional<size_t> unstored_output_;
};

}  // namespace loadstone::view::lora

#endif  // LOADSTONE_CORE_VIEW_LORA_TIES_H_
