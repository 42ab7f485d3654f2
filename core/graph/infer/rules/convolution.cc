#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/base/text.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// An attribute with `count` entries, none below `least`, which is also the
// default.
Extents PerAxis(Site& site, absl::string_view name, size_t count,
                int64_t least) {
  const absl::Span<const int64_t> given = site.node().Ints(name);
  if (given.empty()) return Extents(count, least);
  if (given.size() != count) {
    site.Fail("'", name, "' has ", given.size(), " entries, but needs ", count);
    return Extents(count, least);
  }
  Extents entries(given.begin(), given.end());
  if (*absl::c_min_element(given) < least) {
    site.Fail("'", name, "' is ", ExtentsText(entries),
              ", but no entry may be below ", least);
    return Extents(count, least);
  }
  return entries;
}

// How a kernel slides along the spatial axes.
class Sliding {
 public:
  Sliding(Site& site, Extents kernel)
      : site_(site),
        kernel_(std::move(kernel)),
        strides_(PerAxis(site, "strides", rank(), 1)),
        dilations_(PerAxis(site, "dilations", rank(), 1)),
        pads_(PerAxis(site, "pads", 2 * rank(), 0)) {
    const absl::string_view mode = site.node().String("auto_pad");
    same_ = mode == "SAME_UPPER" || mode == "SAME_LOWER";
    if (mode == "VALID") {
      pads_.assign(2 * rank(), 0);
    } else if (!same_ && mode != "NOTSET" && !mode.empty()) {
      site.Fail("'auto_pad' is ", Quote(mode),
                ", not NOTSET, SAME_UPPER, SAME_LOWER or VALID");
    }
  }

  size_t rank() const { return kernel_.size(); }

  // The output's extent along spatial axis `i`: how many positions the kernel
  // takes.
  Expr Convolved(size_t i, const Expr& extent) const {
    if (same_) return CeilDivide(extent, strides_[i]);
    const Expr slack = Slack(i, extent);
    if (slack.high() < 0) {
      site_.Fail("its kernel spans ", Span(i).Text(), " along spatial axis ", i,
                 ", more than the padded input has");
    }
    return FloorDivide(slack, strides_[i]) + 1;
  }

  Expr Pooled(size_t i, const Expr& extent) const {
    // ONNX Runtime pads for the kernel as if it were not dilated.
    if (same_) {
      return dilations_[i].Is(1) ? CeilDivide(extent, strides_[i]) : Expr();
    }
    const Expr slack = Slack(i, extent);
    if (!site_.Flag("ceil_mode")) {
      // Runtimes round a negative slack in different ways. A formula follows
      // the specification.
      return slack.high() < 0 ? Expr() : FloorDivide(slack, strides_[i]) + 1;
    }
    // A window may not start in the padding at the end.
    return Min(CeilDivide(slack, strides_[i]) + 1,
               CeilDivide(extent + pads_[i], strides_[i]));
  }

  // The output's extent for a transposed convolution: the extent that convolves
  // to `extent`, plus `extra`.
  Expr Spread(size_t i, const Expr& extent, const Expr& extra) const {
    const Expr full = (extent - 1) * strides_[i] + Span(i) + extra;
    if (!same_) return full - Padding(i);
    // Runtimes disagree where this would take negative padding.
    const Expr target = extent * strides_[i];
    return IsLess(full, target) == false ? target : Expr();
  }

 private:
  Expr Span(size_t i) const { return (kernel_[i] - 1) * dilations_[i] + 1; }
  Expr Padding(size_t i) const { return pads_[i] + pads_[rank() + i]; }
  Expr Slack(size_t i, const Expr& extent) const {
    return extent + Padding(i) - Span(i);
  }

  Site& site_;
  Extents kernel_;
  Extents strides_;
  Extents dilations_;
  Extents pads_;
  bool same_ = false;
};

struct ConvOperands {
  Extents x;
  Extents weight;
  Extents kernel;
};

// Of a convolution whose weight is input `weight`; nothing without a rank.
std::optional<ConvOperands> ReadOperands(Site& site, size_t weight) {
  const size_t listed = site.node().Ints("kernel_shape").size();
  const Extents* known = site.AtLeast(0, 3);
  if (known == nullptr) known = site.AtLeast(weight, 3);
  if (known == nullptr && listed == 0) return std::nullopt;
  const size_t rank = known != nullptr ? known->size() : listed + 2;
  ConvOperands operands{site.Ranked(0, rank), site.Ranked(weight, rank)};
  operands.kernel.assign(operands.weight.begin() + 2, operands.weight.end());
  if (listed > 0) {
    const Extents stated = PerAxis(site, "kernel_shape", rank - 2, 1);
    for (size_t i = 0; i < stated.size(); ++i) {
      operands.kernel[i] = site.Agree(stated[i], operands.kernel[i],
                                      "'kernel_shape' and the weight's kernel");
    }
  }
  return operands;
}

void Convolve(Site& site, size_t weight) {
  const std::optional<ConvOperands> operands = ReadOperands(site, weight);
  if (!operands) return;
  const Extents& x = operands->x;
  site.Agree(x[1], operands->weight[1] * site.Positive("group", 1),
             "the channels of the input and of the weight's groups");
  const Sliding sliding(site, operands->kernel);
  Extents& result = site.output().dims.emplace(x);
  result[1] = operands->weight[0];
  for (size_t i = 0; i < sliding.rank(); ++i) {
    result[i + 2] = sliding.Convolved(i, x[i + 2]);
  }
}

void Conv(Site& site) {
  site.output().dtype = site.SharedType(0, 2);
  Convolve(site, 1);
}

void ConvInteger(Site& site) {
  site.output().dtype = DATA_TYPE_I32;
  Convolve(site, 1);
}

void QLinearConv(Site& site) {
  site.output().dtype = site.dtype(7);
  Convolve(site, 3);
}

void ConvTranspose(Site& site) {
  site.output().dtype = site.SharedType(0, 2);
  const std::optional<ConvOperands> operands = ReadOperands(site, 1);
  if (!operands) return;
  const Extents& x = operands->x;
  site.Agree(x[1], operands->weight[0],
             "the channels of the input and of the weight");
  const Sliding sliding(site, operands->kernel);
  const Extents extra = PerAxis(site, "output_padding", sliding.rank(), 0);
  // Some files list the batch and the channels too.
  const absl::Span<const int64_t> stated = site.node().Ints("output_shape");
  if (!stated.empty() && stated.size() != sliding.rank() &&
      stated.size() != x.size()) {
    return site.Fail("'output_shape' has ", stated.size(),
                     " entries, but needs ", sliding.rank());
  }
  Extents& result = site.output().dims.emplace(x);
  result[1] = operands->weight[1] * site.Positive("group", 1);
  for (size_t i = 0; i < sliding.rank(); ++i) {
    result[i + 2] = stated.empty() ? sliding.Spread(i, x[i + 2], extra[i])
                                   : stated.last(sliding.rank())[i];
  }
}

Sliding PoolSliding(Site& site) {
  const size_t rank = site.node().Ints("kernel_shape").size();
  if (rank == 0) site.Fail("'kernel_shape' is empty");
  return {site, PerAxis(site, "kernel_shape", rank, 1)};
}

void Pool(Site& site) {
  const Sliding sliding = PoolSliding(site);
  Extents& result =
      site.output().dims.emplace(site.Ranked(0, sliding.rank() + 2));
  for (size_t i = 0; i < sliding.rank(); ++i) {
    result[i + 2] = sliding.Pooled(i, result[i + 2]);
  }
  site.output(1) = Fact::Tensor(DATA_TYPE_I64, result);
}

void MaxUnpool(Site& site) {
  const Sliding sliding = PoolSliding(site);
  Extents& result =
      site.output().dims.emplace(site.Ranked(0, sliding.rank() + 2));
  for (size_t i = 0; i < sliding.rank(); ++i) {
    result[i + 2] = sliding.Spread(i, result[i + 2], 0);
  }
  if (!site.Has(2)) return;
  const Extents stated = site.Integers(2).value_or(Extents(result.size()));
  if (stated.size() != result.size()) {
    return site.Fail("the output shape ", ExtentsText(stated),
                     " must have rank ", result.size());
  }
  result = stated;
}

void GlobalPool(Site& site) {
  if (const Extents* dims = site.AtLeast(0, 2)) {
    site.output()
        .dims.emplace(dims->begin(), dims->begin() + 2)
        .resize(dims->size(), 1);
  }
}

void CausalConvWithState(Site& site) {
  const Extents x = site.Ranked(0, 3);
  site.output(0).dims = x;
  site.output(1).dims = {
      x[0], x[1], (site.Ranked(1, 3)[2] - 1) * site.Positive("dilation", 1)};
}

}  // namespace

Rules ConvolutionRules() {
  return {
      {"AveragePool", Pool},
      {"CausalConvWithState", CausalConvWithState},
      {"Conv", Conv},
      {"ConvInteger", ConvInteger},
      {"ConvTranspose", ConvTranspose},
      {"DeformConv", Conv},
      {"GlobalAveragePool", GlobalPool},
      {"GlobalLpPool", GlobalPool},
      {"GlobalMaxPool", GlobalPool},
      {"LpPool", Pool},
      {"MaxPool", Pool},
      {"MaxUnpool", MaxUnpool},
      {"QLinearConv", QLinearConv},
  };
}

}  // namespace loadstone::graph::ops
