#ifndef LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_WINDOW_H_
#define LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_WINDOW_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitter.h"

namespace loadstone::burn {

// How a kernel slides over the spatial axes of a convolution or pool. Every
// list has an entry for each such axis.
struct Window {
  // Reads the attributes. `kernel` is used if there is no `kernel_shape`.
  // Unless the node is refused, there are one to three axes.
  static Window Read(Emitter& e, const Term& x,
                     std::vector<int64_t> kernel = {});

  int rank() const { return static_cast<int>(kernel.size()); }
  // How far the kernel reaches along an axis.
  int64_t Span(int axis) const {
    return (kernel[axis] - 1) * dilations[axis] + 1;
  }
  bool is_dilated() const { return absl::c_count(dilations, 1) != rank(); }
  bool has_even_pads() const { return !same && before == after; }

  // Turns SAME padding into numbers, if the extents of `x` allow it.
  void SettlePads(const Term& x);
  // The pads of an axis, as a Rust pair.
  std::string Pads(const Term& x, int axis) const;
  // The call that gives a layer's config these pads; empty if they are zeros.
  std::string PaddingSetting() const;
  // As Burn's configs take a list: one entry stands alone.
  static std::string Setting(const std::vector<int64_t>& values);

  std::vector<int64_t> kernel;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  // Whether the pads follow from the input, and then whether an odd one goes
  // last.
  bool same = false;
  bool upper = false;
};

// An attribute with `length` entries of `least` or more, which is also the
// default.
std::vector<int64_t> ReadExtents(Emitter& e, absl::string_view name,
                                 size_t length, int64_t least);

// ".with_NAME(values)", or nothing if they are all `usual`.
std::string ConfigCall(absl::string_view name,
                       const std::vector<int64_t>& values, int64_t usual);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_EMITTERS_WINDOW_H_
