#ifndef LOADSTONE_CORE_FORMATS_ONNX_WRITE_CHECKER_QUIRKS_H_
#define LOADSTONE_CORE_FORMATS_ONNX_WRITE_CHECKER_QUIRKS_H_

// Nodes for which the shape inference of the onnx package gives other extents
// than runtimes produce. The checker would refuse an export that states the
// real extents, or has folded them, so these nodes are written another way.

#include <optional>

#include "core/graph/ir/ir.h"

namespace loadstone::onnx {

// Whether `node` is a pool with `ceil_mode` for which the checker, at `opset`,
// counts a last window that would start past the input.
bool CheckerOvercounts(const graph::Model& model, const graph::Node& node,
                       int opset);

// An equal node with `pads` in place of `auto_pad`, if `node` is a
// ConvTranspose whose SAME padding the checker would compute without its
// `output_padding`.
std::optional<graph::Node> WithExplicitPads(const graph::Node& node);

}  // namespace loadstone::onnx

#endif  // LOADSTONE_CORE_FORMATS_ONNX_WRITE_CHECKER_QUIRKS_H_
