#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// For a helper whose result's rank Rust cannot infer from the arguments.
void OutputOfRank(Emitter& e, DataType dtype, int rank, std::string code) {
  e.Outputs({Term::Of(dtype, rank)},
            {.annotated = true, .code = std::move(code)});
}

void Gather(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term indices = e.Input(1, kInt);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  RETURN_IF_REFUSED(e);
  if (indices.rank() == 0) {
    return e.Output(RemoveAxes(
        x.Then("ops::pick($0, $1, $2)", axis, e.Number(1, DATA_TYPE_I64)),
        {axis}));
  }
  HeldWeights* const weights = e.translator().held_weights();
  if (const auto layer =
          weights ? weights->EmbeddingFor(e.node()) : std::nullopt) {
    const int rank = indices.rank() + 1;
    if (!x.is_half()) {
      return OutputOfRank(
          e, x.dtype, rank,
          Code("ops::embed(&$0, $1)", *layer, OnDevice(indices)));
    }
    const Term rows =
        layer->Then("ops::embed::<_, $1>(&$0, $2)", rank, OnDevice(indices));
    return e.Output(Rounded(Widen(rows.Ranked(rank)), x.dtype));
  }
  OutputOfRank(e, x.dtype, x.rank() + indices.rank() - 1,
               Code("ops::gather($0, $1, $2)", x, axis, OnDevice(indices)));
}

Term IndicesLike(Emitter& e, const Term& x) {
  return e.TensorLike(1, e.Input(1, kInt), x.rank());
}

void GatherElements(Emitter& e) {
  const Term x = e.Tensor(0);
  e.Output(x.Then("ops::gather_elements($0, $1, $2)",
                  e.Axis(e.Int("axis"), x.rank()), IndicesLike(e, x)));
}

// How many axes each index tuple names, of at most `most`.
int TupleLength(Emitter& e, const Term& indices, int most) {
  const int64_t length = indices.rank() > 0 ? indices.dims.back() : 0;
  if (length < 1 || length > most) {
    e.Refuse(
        "the last extent of its indices must be known before the model "
        "runs, and lie between 1 and the rank of the data");
  }
  return length;
}

void GatherND(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term indices = e.Tensor(1, kInt);
  const int batch_axes = e.Count("batch_dims", 0);
  const int length = TupleLength(e, indices, x.rank() - batch_axes);
  REQUIRE(e, batch_axes < indices.rank(), "batch_dims is too large");
  OutputOfRank(e, x.dtype, indices.rank() - 1 + x.rank() - batch_axes - length,
               Code("ops::gather_nd($0, $1, $2)", x, indices, batch_axes));
}

// `pattern` takes the data, the updates and how they are combined.
void Scatter(Emitter& e, const Term& x, const Term& updates,
             absl::string_view pattern) {
  const std::string update = e.Choose("reduction", {{"none", "Assign"},
                                                    {"add", "Add"},
                                                    {"mul", "Mul"},
                                                    {"max", "Max"},
                                                    {"min", "Min"}});
  // Burn scatters only numbers.
  const DataType work = x.is_bool() ? DATA_TYPE_I32 : x.dtype;
  e.Output(Cast(Cast(x, work).Then(pattern, Cast(updates, work),
                                   "IndexingUpdateOp::" + update),
                x.dtype));
}

void ScatterElements(Emitter& e) {
  const Term x = e.Tensor(0);
  Scatter(e, x, e.TensorLike(2, x, x.rank()),
          Code("ops::scatter_elements($$0, $0, $1, $$1, $$2)",
               e.Axis(e.Int("axis"), x.rank()), IndicesLike(e, x)));
}

void ScatterND(Emitter& e) {
  const Term x = e.Tensor(0);
  const Term indices = e.Tensor(1, kInt);
  REQUIRE(e, x.rank() > 0 && indices.rank() > 0,
          "the data and the indices need an axis");
  Scatter(e, x, e.TensorLike(2, x),
          Code("ops::scatter_nd($$0, $0, $$1, $$2)", indices));
}

void Compress(Emitter& e) {
  Term x = e.Tensor(0);
  if (!e.Has("axis")) x = x.Then("$0.reshape([-1])").Ranked(1);
  e.Output(x.Then("ops::compress($0, $1, $2)", e.Axis(e.Int("axis"), x.rank()),
                  e.TensorLike(1, Term::Of(DATA_TYPE_BOOL, 1), 1)));
}

void NonZero(Emitter& e) {
  const Term x = e.Tensor(0);
  REQUIRE(e, x.rank() > 0, "a scalar is not supported");
  e.Output(Term::Of(DATA_TYPE_I64, 2)
               .Is("$0.argwhere().cast(DType::I64).transpose()",
                   Cast(x, DATA_TYPE_BOOL)));
}

void ReverseSequence(Emitter& e) {
  const Term x = e.Tensor(0);
  const int64_t time = e.Count("time_axis", 0);
  const int64_t batch = e.Count("batch_axis", 0);
  REQUIRE(e, x.rank() >= 2 && time + batch == 1,
          "time and batch must be the first two axes");
  e.Output(x.Then("ops::reverse_sequence($0, $1, $2)", time,
                  e.TensorLike(1, Term::Of(DATA_TYPE_I64, 1), 1)));
}

void NonMaxSuppression(Emitter& e) {
  const Term floats = Term::Of(DATA_TYPE_F32, 3);
  const Term boxes = e.TensorLike(0, floats, 3);
  const Term scores = e.TensorLike(1, floats, 3);
  const std::string per_class =
      e.Has(2) ? e.Number(2, DATA_TYPE_I64).code : "0";
  const std::string overlap =
      e.Has(3) ? e.Number(3, DATA_TYPE_F32).code : "0.0";
  std::optional<Term> min_score;
  if (e.Has(4)) min_score = e.Number(4, DATA_TYPE_F32);
  e.Output(Term::Of(DATA_TYPE_I64, 2)
               .Is("ops::non_max_suppression($0, $1, $2, $3, $4, $5)", boxes,
                   scores, e.Flag("center_point_box"), per_class, overlap,
                   min_score));
}

}  // namespace

std::vector<Operator> IndexingOperators() {
  return {
      {"Compress", Compress},
      {"Gather", Gather},
      {"GatherElements", GatherElements},
      {"GatherND", GatherND},
      {"NonMaxSuppression", NonMaxSuppression},
      {"NonZero", NonZero},
      {"ReverseSequence", ReverseSequence},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterND},
  };
}

}  // namespace loadstone::burn
