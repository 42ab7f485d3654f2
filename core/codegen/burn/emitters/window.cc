#include "core/codegen/burn/emitters/window.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"

namespace loadstone::burn {

namespace {

constexpr int64_t kMaxExtent = 1 << 20;

}  // namespace

std::vector<int64_t> ReadExtents(Emitter& e, absl::string_view name,
                                 size_t length, int64_t least) {
  std::vector<int64_t> values = e.Ints(name);
  const auto in_range = [&](int64_t value) {
    return value >= least && value <= kMaxExtent;
  };
  if (values.size() == length && absl::c_all_of(values, in_range))
    return values;
  if (!values.empty()) {
    e.Refuse(Code("$0 needs $1 entries between $2 and $3", name, length, least,
                  kMaxExtent));
  }
  values.assign(length, least);
  return values;
}

std::string ConfigCall(absl::string_view name,
                       const std::vector<int64_t>& values, int64_t usual) {
  if (absl::c_count(values, usual) == values.size()) return "";
  return Code(".with_$0($1)", name, Window::Setting(values));
}

Window Window::Read(Emitter& e, const Term& x, std::vector<int64_t> kernel) {
  Window window;
  const int rank = x.rank() - 2;
  if (rank < 1 || rank > 3) {
    e.Refuse("only one to three spatial axes are supported");
    return window;
  }
  if (e.Has("kernel_shape")) {
    window.kernel = ReadExtents(e, "kernel_shape", rank, 1);
    for (size_t i = 0; i < kernel.size() && i < rank; ++i) {
      if (kernel[i] >= 0 && kernel[i] != window.kernel[i])
        e.Refuse("kernel_shape is not that of the weight");
    }
  } else {
    window.kernel = std::move(kernel);
  }
  if (window.rank() != rank || absl::c_any_of(window.kernel, [](int64_t size) {
        return size < 1 || size > kMaxExtent;
      })) {
    e.Refuse("the shape of its kernel is not known before the model runs");
  }
  window.strides = ReadExtents(e, "strides", rank, 1);
  window.dilations = ReadExtents(e, "dilations", rank, 1);
  const std::vector<int64_t> pads = ReadExtents(e, "pads", 2 * rank, 0);
  window.before.assign(pads.begin(), pads.begin() + rank);
  window.after.assign(pads.begin() + rank, pads.end());
  const std::string mode = e.Choose("auto_pad", {{"", ""},
                                                 {"NOTSET", ""},
                                                 {"VALID", "none"},
                                                 {"SAME_UPPER", "upper"},
                                                 {"SAME_LOWER", "lower"}});
  if (!mode.empty() && absl::c_count(pads, 0) != pads.size()) {
    e.Refuse("it has both pads and auto_pad");
  }
  window.upper = mode == "upper";
  window.same = window.upper || mode == "lower";
  return window;
}

void Window::SettlePads(const Term& x) {
  if (!same) return;
  for (int i = 0; i < rank(); ++i) {
    const int64_t length = strides[i] == 1 ? 1 : x.dims[i + 2];
    if (length < 1) return;
    const int64_t total = std::max<int64_t>(
        (length - 1) / strides[i] * strides[i] + Span(i) - length, 0);
    before[i] = upper ? total / 2 : total - total / 2;
    after[i] = total - before[i];
  }
  same = false;
}

std::string Window::Pads(const Term& x, int axis) const {
  if (!same) return Code("($0, $1)", before[axis], after[axis]);
  return Code("ops::same_pads($0, $1, $2, $3)", x.Extent(axis + 2), Span(axis),
              strides[axis], upper);
}

std::string Window::PaddingSetting() const {
  if (absl::c_count(before, 0) + absl::c_count(after, 0) == 2 * rank())
    return "";
  std::vector<int64_t> pads = before;
  if (rank() < 3) pads.insert(pads.end(), after.begin(), after.end());
  return Code(".with_padding(PaddingConfig$0d::Explicit($1))", rank(),
              absl::StrJoin(pads, ", "));
}

std::string Window::Setting(const std::vector<int64_t>& values) {
  return values.size() == 1 ? Spell(values[0]) : Spell(values);
}

}  // namespace loadstone::burn
