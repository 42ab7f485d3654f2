#include <bit>
#include <cstdint>
#include <optional>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

void QuantizeLinear(Site& site) {
  KeepShape(site);
  site.output().dtype = site.Has(2)
                            ? site.dtype(2)
                            : site.TypeAttribute("output_dtype", DATA_TYPE_U8);
}

void DequantizeLinear(Site& site) {
  KeepShape(site);
  site.output().dtype = site.TypeAttribute("output_dtype", site.dtype(1));
}

void DynamicQuantizeLinear(Site& site) {
  site.output(0) = Fact::Tensor(DATA_TYPE_U8, site.input(0).dims);
  site.output(1) = Fact::Tensor(DATA_TYPE_F32, Extents());
  site.output(2) = Fact::Tensor(DATA_TYPE_U8, Extents());
}

void DequantizePacked(Site& site) {
  const absl::Span<const int64_t> shape = site.node().Ints("shape");
  site.output() =
      Fact::Tensor(site.TypeAttribute("output_dtype", DATA_TYPE_F32),
                   Extents(shape.begin(), shape.end()));
}

// The extent of the output along `axis`. Null if the rank is unknown.
Expr* PackedAxis(Site& site) {
  KeepShape(site);
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return nullptr;
  const auto axis = site.Axis(site.node().Int("axis", -1), dims->size());
  return axis ? &(*site.output().dims)[*axis] : nullptr;
}

// The bits that `count` codes take.
Expr PackedBits(Site& site, const Expr& count) {
  if (site.node().Has("bits")) return count * site.Positive("bits");
  const int64_t radix = site.Positive("radix");
  const int64_t group = site.Positive("group_size");
  Expr combinations = 1;
  for (int64_t i = 0; i < group && radix > 1 && combinations.known(); ++i) {
    combinations = combinations * radix;
  }
  if (radix < 2 || !combinations.known()) {
    site.Fail("'radix' must be 2 or more, and a group must fit in 63 bits");
    return {};
  }
  const int64_t width =
      std::bit_width(static_cast<uint64_t>(*combinations.number() - 1));
  return CeilDivide(count, group) * width;
}

void Pack(Site& site) {
  const DataType word = site.TypeAttribute("output_type", DATA_TYPE_U8);
  site.output().dtype = word;
  if (Expr* extent = PackedAxis(site)) {
    *extent = CeilDivide(PackedBits(site, *extent), BitWidth(word));
  }
}

void Unpack(Site& site) {
  site.output().dtype = DATA_TYPE_U8;
  if (Expr* extent = PackedAxis(site)) *extent = site.Integer(1);
}

}  // namespace

Rules QuantizationRules() {
  return {
      {"DequantizeLinear", DequantizeLinear},
      {"DequantizePacked", DequantizePacked},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"Pack", Pack},
      {"QuantizeLinear", QuantizeLinear},
      {"Unpack", Unpack},
  };
}

}  // namespace loadstone::graph::ops
