#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// ONNX names no generator, so a seed fixes no numbers across runtimes.
void WarnOfSeed(Emitter& e) {
  e.Accept("seed");
  if (!e.Has("seed")) return;
  e.translator().Warn(
      Code("the seeds of the model's random nodes are not used; call $0 before "
           "forward for numbers that repeat",
           e.target() == Target::kBurn021 ? "B::seed(&device, n)"
                                          : "device.seed(n)"));
}

DataType ResultType(Emitter& e, DataType fallback) {
  return e.Has("dtype") ? graph::FromOnnxType(e.Int("dtype")) : fallback;
}

// Numbers from Burn's `distribution`, of the rank of `type` and at least 32
// bits wide. `dims` is an array of usize.
Term Draw(Emitter& e, const Term& type, absl::string_view dims,
          absl::string_view distribution) {
  WarnOfSeed(e);
  const DataType work = Widen(type).dtype;
  return Term::Of(work, type.rank())
      .Is("Tensor::<B, $0>::random($1, Distribution::$2, $3)", type.burn_rank(),
          dims, distribution, CreationOptions(work));
}

// Burn panics on an empty range or a negative deviation, so its standard
// distributions are scaled instead.
void Random(Emitter& e, bool is_normal) {
  Term type;
  std::string dims;
  if (e.Has(0)) {
    const Term like = e.Tensor(0);
    type = Term::Of(ResultType(e, like.dtype), like.rank());
    dims = Code("$0.dims()", like);
  } else {
    const std::vector<int64_t> shape = e.Ints("shape");
    const auto fits = [](int64_t extent) {
      return extent >= 0 && extent <= std::numeric_limits<int32_t>::max();
    };
    REQUIRE(e, absl::c_all_of(shape, fits), "its shape is out of range");
    type = Term::Of(ResultType(e, DATA_TYPE_F32), shape.size());
    dims = shape.empty() ? "[1]" : Spell(shape);
  }
  REQUIRE(e, type.is_float() && IsBurnType(type.dtype),
          "dtype is not a float type that Burn has");
  const double offset = e.Float(is_normal ? "mean" : "low");
  const double factor = is_normal ? e.Float("scale") : e.Float("high") - offset;
  Term y = Draw(e, type, dims, is_normal ? "Normal(0.0, 1.0)" : "Default");
  if (factor != 1) y = y.Then("$0.mul_scalar($1)", FloatLiteral(factor));
  if (offset != 0) y = y.Then("$0.add_scalar($1)", FloatLiteral(offset));
  e.Output(Cast(y, type.dtype));
}

void Bernoulli(Emitter& e) {
  const Term chance = e.Tensor(0, kFloat);
  const DataType dtype = ResultType(e, chance.dtype);
  REQUIRE(e, IsBurnType(dtype), "Burn has no type ", DataTypeName(dtype));
  const Term hits = Draw(e, chance, Code("$0.dims()", chance), "Default")
                        .Then("$0.lower($1)", Widen(chance));
  e.Output(Cast(hits.Typed(DATA_TYPE_BOOL), dtype));
}

void Multinomial(Emitter& e) {
  WarnOfSeed(e);
  const Term logits = e.TensorLike(0, e.Input(0, kFloat), 2);
  const int64_t count = e.Count("sample_size");
  const DataType dtype = ResultType(e, DATA_TYPE_I32);
  REQUIRE(e, dtype == DATA_TYPE_I32 || dtype == DATA_TYPE_I64,
          "dtype must be INT32 or INT64");
  e.Output(Term::Of(dtype, 2).Is("ops::multinomial($0, $1, $2)", Widen(logits),
                                 count, BurnDType(dtype)));
}

}  // namespace

std::vector<Operator> RandomOperators() {
  return {
      {"Bernoulli", Bernoulli},
      {"Multinomial", Multinomial},
      {"RandomNormal", [](Emitter& e) { Random(e, true); }},
      {"RandomNormalLike", [](Emitter& e) { Random(e, true); }},
      {"RandomUniform", [](Emitter& e) { Random(e, false); }},
      {"RandomUniformLike", [](Emitter& e) { Random(e, false); }},
  };
}

}  // namespace loadstone::burn
