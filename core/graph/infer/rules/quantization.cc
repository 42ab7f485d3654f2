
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

}  // namespace

Rules QuantizationRules() {
  return {
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace loadstone::graph::ops
