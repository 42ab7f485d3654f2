#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/operators.h"
#include "core/codegen/burn/emitters/window.h"

namespace loadstone::burn {

namespace {

struct Pool {
  explicit Pool(Emitter& e)
      : emitter(e), x(e.Tensor(0, kNumber)), window(Window::Read(e, x)) {
    // With SAME padding the count of windows is given, whatever the mode.
    ceil = e.Flag("ceil_mode") && !window.same;
    if (e.failed()) return;
    if (window.same && window.is_dilated()) {
      e.Refuse("runtimes disagree on auto_pad with dilations; give the pads");
    }
    window.SettlePads(x);
  }

  // Burn's layers pad unevenly with zeros, and keep a last window that ONNX
  // drops.
  bool SuitsLayer() const {
    return x.is_float() && window.rank() < 3 && window.has_even_pads() && !ceil;
  }

  // `settings` are further calls on the config.
  Term ThroughLayer(absl::string_view kind, absl::string_view settings) const {
    const std::string type = Code("$0Pool$1d", kind, window.rank());
    const std::string layer =
        emitter.Layer(type,
                      Code("$0Config::new($1).with_$2($3)$4$5.init()", type,
                           Window::Setting(window.kernel),
                           window.rank() == 1 ? "stride" : "strides",
                           Window::Setting(window.strides),
                           window.PaddingSetting(), settings),
                      {}, x.dtype);
    return Cast(Widen(x).Then("$1.forward($0)", layer), x.dtype);
  }

  // An array of ops::Window.
  std::vector<std::string> Windows() const {
    std::vector<std::string> windows;
    windows.reserve(window.rank());
    for (int i = 0; i < window.rank(); ++i) {
      windows.push_back(
          Code("ops::Window { size: $0, stride: $1, dilation: $2, pads: $3, "
               "ceil: $4 }",
               window.kernel[i], window.strides[i], window.dilations[i],
               window.Pads(x, i), ceil));
    }
    return windows;
  }

  Emitter& emitter;
  Term x;
  Window window;
  bool ceil = false;
};

void MaxPool(Emitter& e) {
  const Pool pool(e);
  const bool column_major = e.Flag("storage_order");
  REQUIRE(e, pool.x.is_float() || BitWidth(pool.x.dtype) == 8,
          "it takes floats and 8-bit integers");
  const Term x = pool.x.is_float() ? pool.x : Cast(pool.x, DATA_TYPE_F32);
  if (e.Wants(1)) {
    const std::vector<Term> results =
        e.Let({"values", "offsets"},
              {Term::Of(x.dtype, x.rank()), Term::Of(DATA_TYPE_I64, x.rank())},
              Code("ops::max_pool_with_offsets($0, $1, $2)", x, pool.Windows(),
                   column_major));
    e.Output(Cast(results[0], pool.x.dtype));
    e.Output(results[1], 1);
  } else if (pool.SuitsLayer()) {
    e.Output(pool.ThroughLayer(
        "Max", ConfigCall("dilation", pool.window.dilations, 1)));
  } else {
    e.Output(
        Cast(x.Then("ops::max_pool($0, $1)", pool.Windows()), pool.x.dtype));
  }
}

void AveragePool(Emitter& e) {
  e.Input(0, kFloat);
  const Pool pool(e);
  const bool count_pads = e.Flag("count_include_pad");
  RETURN_IF_REFUSED(e);
  if (pool.SuitsLayer() && !pool.window.is_dilated()) {
    return e.Output(pool.ThroughLayer(
        "Avg", Code(".with_count_include_pad($0)", count_pads)));
  }
  e.Output(Cast(Widen(pool.x).Then("ops::average_pool($0, $1, $2)",
                                   pool.Windows(), count_pads),
                pool.x.dtype));
}

// The p-norm of input 0, where `sum` is a pattern that adds up.
void Norm(Emitter& e, absl::string_view sum) {
  const Term x = e.Tensor(0, kFloat);
  const int64_t p = e.Count("p");
  e.Output(Cast(Widen(x)
                    .Then("$0.abs().powi_scalar($1)", p)
                    .Then(sum)
                    .Then("$0.powf_scalar($1)", FloatLiteral(1.0 / p)),
                x.dtype));
}

void LpPool(Emitter& e) {
  const Pool pool(e);
  RETURN_IF_REFUSED(e);
  Norm(e, Code("ops::sum_pool($$0, 2, $0)", pool.Windows()));
}

// A pattern that applies `method` over the spatial axes.
std::string OverSpace(Emitter& e, absl::string_view method) {
  const int rank = e.Input(0).rank();
  if (rank < 3) e.Refuse("it needs a spatial axis");
  return Code("$$0.$0_dims(&$1)", method, AxisRange(2, rank));
}

void GlobalPool(Emitter& e, absl::string_view method) {
  const Term x = e.Tensor(0, kFloat);
  e.Output(Cast(Widen(x).Then(OverSpace(e, method)), x.dtype));
}

}  // namespace

std::vector<Operator> PoolingOperators() {
  return {
      {"AveragePool", AveragePool},
      {"GlobalAveragePool", [](Emitter& e) { GlobalPool(e, "mean"); }},
      {"GlobalLpPool", [](Emitter& e) { Norm(e, OverSpace(e, "sum")); }},
      {"GlobalMaxPool", [](Emitter& e) { GlobalPool(e, "max"); }},
      {"LpPool", LpPool},
      {"MaxPool", MaxPool},
  };
}

}  // namespace loadstone::burn
