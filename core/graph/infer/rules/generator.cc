#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/graph/infer/rules/fold.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

void ShapeOf(Site& site) {
  site.output() = Fact::Tensor(DATA_TYPE_I64, Extents(1));
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  const int64_t rank = std::ssize(*dims);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(site.node().Int("start"));
  const int64_t end = clamped(site.node().Int("end", rank));
  site.output().dims.emplace(1, std::max<int64_t>(end - start, 0));
  FoldEach(site, [&](int64_t i) { return Element{(*dims)[start + i]}; });
}

void Size(Site& site) {
  site.output() = Fact::Tensor(DATA_TYPE_I64, Extents());
  if (const Extents* dims = site.dims(0)) {
    FoldEach(site, [&](int64_t) { return Element{Product(*dims)}; });
  }
}

void ConstantNode(Site& site) {
  const Node& node = site.node();
  const auto* value = node.Find<Constant>("value");
  if (value == nullptr) value = node.Find<Constant>("sparse_value");
  Fact& output = site.output();
  if (value != nullptr) {
    output = Fact::Of(*value);
  } else if (node.Has("value_int")) {
    output = Fact::Of(Constant::Int(node.Int("value_int")));
  } else if (node.Has("value_ints")) {
    output = Fact::Of(Constant::Ints(node.Ints("value_ints")));
  } else if (node.Has("value_float")) {
    output = Fact::Of(Constant::Float(node.Float("value_float")));
  } else if (node.Has("value_floats")) {
    output = Fact::Of(Constant::Floats(node.Floats("value_floats")));
  } else if (node.Has("value_string")) {
    output = Fact::Tensor(DATA_TYPE_STRING, Extents());
  } else if (node.Has("value_strings")) {
    output =
        Fact::Tensor(DATA_TYPE_STRING,
                     Extents(1, std::ssize(node.Strings("value_strings"))));
  } else {
    site.Fail("it has no value");
  }
}

void ConstantOfShape(Site& site) {
  const auto* given = site.node().Find<Constant>("value");
  const Constant value = given != nullptr ? *given : Constant::Float(0);
  if (value.is_strings() || value.tensor().element_count() != 1) {
    return site.Fail("'value' must be one number");
  }
  site.output() = Fact::Tensor(value.dtype(), site.Integers(0));
  FoldRepeat(site, value.tensor());
}

// Runtimes count the steps in different precisions, and either add up the steps
// or multiply them. Only what all ways agree on is known.
template <typename Float>
void FloatRange(Site& site, Float start, Float limit, Float delta) {
  if (delta == 0) return site.Fail("its step is 0");
  const double steps = std::ceil((double{limit} - start) / delta);
  constexpr double kMaxSteps = 0x1p53;
  if (!(steps < kMaxSteps) || steps != std::ceil((limit - start) / delta) ||
      steps != std::ceil(double{limit - start} / delta)) {
    return;
  }
  site.output().dims.emplace(1, static_cast<int64_t>(std::max(steps, 0.0)));
  Float sum = start;
  FoldEach(site, [&](int64_t i) {
    const Float added = std::exchange(sum, sum + delta);
    const auto multiplied =
        static_cast<Float>(start + static_cast<double>(i) * delta);
    return added == multiplied ? Element{.real = added} : Element{};
  });
}

void Range(Site& site) {
  const DataType dtype = site.SharedType(0, 2);
  site.output() = Fact::Tensor(dtype, Extents(1));
  if (IsIntegral(dtype)) {
    const Expr start = site.Integer(0);
    const Expr delta = site.Integer(2);
    if (delta.Is(0)) return site.Fail("its step is 0");
    const Expr steps = CeilDivide(site.Integer(1) - start, delta);
    site.output().dims.emplace(1, Max(steps, 0));
    return FoldEach(site,
                    [&](int64_t i) { return Element{start + delta * i}; });
  }
  std::vector<double> x;
  for (size_t i = 0; i < 3; ++i) {
    const std::optional<std::vector<double>> given = site.Reals(i);
    if (!given || given->size() != 1) return;
    x.push_back(given->front());
  }
  if (dtype == DATA_TYPE_F64) FloatRange<double>(site, x[0], x[1], x[2]);
  if (dtype == DATA_TYPE_F32) FloatRange<float>(site, x[0], x[1], x[2]);
}

// Random operators have no contents to know, so they are never folded.
void Random(Site& site) {
  const absl::Span<const int64_t> shape = site.node().Ints("shape");
  site.output() = Fact::Tensor(site.TypeAttribute("dtype", DATA_TYPE_F32),
                               Extents(shape.begin(), shape.end()));
}

void Like(Site& site) {
  site.output() = Fact::Tensor(site.TypeAttribute("dtype", site.dtype(0)),
                               site.input(0).dims);
}

void EyeLike(Site& site) {
  Like(site);
  site.output().dims = site.Ranked(0, 2);
}

void Multinomial(Site& site) {
  site.output() = Fact::Tensor(
      site.TypeAttribute("dtype", DATA_TYPE_I32),
      Extents{site.Ranked(0, 2)[0], site.Positive("sample_size", 1)});
}

}  // namespace

Rules GeneratorRules() {
  return {
      {"Bernoulli", Like},
      {"Constant", ConstantNode},
      {"ConstantOfShape", ConstantOfShape},
      {"EyeLike", EyeLike},
      {"Multinomial", Multinomial},
      {"RandomNormal", Random},
      {"RandomNormalLike", Like},
      {"RandomUniform", Random},
      {"RandomUniformLike", Like},
      {"Range", Range},
      {"Shape", ShapeOf},
      {"Size", Size},
  };
}

}  // namespace loadstone::graph::ops
