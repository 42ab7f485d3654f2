#ifndef LOADSTONE_CORE_TENSOR_ENCODING_H_
#define LOADSTONE_CORE_TENSOR_ENCODING_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/tensor/lazy_tensor.h"
#include "core/tensor/shape.h"

namespace loadstone {

// How stored tensors stand for one quantised weight. It holds all of them, so
// the weight can be decoded, cut and joined with no knowledge of its scheme.
struct Encoding {
  // How one axis of a stored tensor follows the weight: each `block` elements
  // along the weight's axis take `length` stored elements. Eight 4-bit codes in
  // a word are {axis, 8, 1}, and a row of GGUF's Q4_K is {axis, 256, 144}.
  struct Axis {
    static constexpr int kNone = -1;

    bool operator==(const Axis&) const = default;

    // kNone for an axis that every cut of the weight leaves whole.
    int weight_axis = kNone;
    int64_t block = 1;
    int64_t length = 1;
    // Whether the block's elements share what is stored, as they do a scale,
    // so that it also holds for a part of the block.
    bool shared = false;
  };

  enum class Role {
    kCodes,
    // Scales, zero points and the like, which may be repeated for each row.
    kFactors,
    // For each element along an axis, the number of its group.
    kGroupIndex,
    // The weight's shape, as integers.
    kShape,
    // Decoding does not take it, and it has no use once the weight is plain.
    kActivationScale,
    // A plain bias that is stored under a name of the scheme's own.
    kBias,
    // Anything else, such as a code book.
    kTable,
  };

  struct Part {
    // Parts that decoding does not take come last, and may be left out.
    bool is_needed() const {
      return role != Role::kActivationScale && role != Role::kBias;
    }

    // Its name in the checkpoint or view that has this encoding. Empty for a
    // companion that is not listed there.
    std::string name;
    LazyTensor tensor;
    Role role = Role::kCodes;
    // One for each axis of `tensor`, or none if all are kNone.
    std::vector<Axis> axes;
  };

  const LazyTensor& codes() const { return parts.front().tensor; }
  // `codes_name` itself, if a step has changed its ending.
  std::string PlainName(absl::string_view codes_name) const;

  // Such as "gptq" or "gguf:Q4_K".
  std::string scheme;
  // Of the plain weight. Empty if it is not known, which takes a `refusal`.
  Shape shape;
  // The codes, and then their companions.
  std::vector<Part> parts;
  // The plain weight's name is that of the codes, with `plain_suffix` in place
  // of `codes_suffix`: "weight" for "qweight".
  std::string codes_suffix;
  std::string plain_suffix;

  // Gives the plain weight, of `shape`, as F32. Its argument is this encoding
  // or a cut or join of it, so it takes all tensors and extents from there.
  std::function<absl::StatusOr<LazyTensor>(const Encoding&)> decode;
  // What `decode` depends on besides its argument, such as "4 bits". Weights
  // can be joined only if this and `scheme` agree.
  std::string variant;
  // Why it cannot be decoded, cut or joined, if it cannot; `decode` is then
  // unset.
  std::string refusal;
  // Why it cannot be cut or joined though it can be decoded, if so.
  std::string why_indivisible;
};

// If a quantised model's tensor of this name scales a layer's input or output
// or the attention cache, the ending that says so, such as "input_scale".
absl::string_view ActivationScaleEnding(absl::string_view name);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_TENSOR_ENCODING_H_
