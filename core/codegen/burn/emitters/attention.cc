#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

constexpr int64_t kMaxWindow = 1 << 30;

// `x` as [batch, heads, steps, size]. With three axes, `attribute` counts
// heads.
Term ByHeads(Emitter& e, const Term& x, absl::string_view attribute) {
  if (x.rank() == 3)
    return x.Then("ops::split_heads($0, $1)", e.Count(attribute)).Ranked(4);
  if (x.rank() != 4) e.Refuse("its inputs need three or four axes");
  // The shape says how many there are.
  e.Accept(attribute);
  return x;
}

Term AsGiven(const Term& by_heads, const Term& given) {
  const Term result = Cast(by_heads, given.dtype);
  return given.rank() == 3 ? result.Then("ops::merge_heads($0)").Ranked(3)
                           : result;
}

// Keys or values, after those of the past. This is also an output.
Term Present(Emitter& e, int input, absl::string_view role) {
  Term fresh = ByHeads(e, e.Tensor(input, kFloat), "kv_num_heads");
  const std::optional<Term> past = e.OptionalLike(input + 3, fresh, 4);
  if (e.failed()) return fresh;
  Term present =
      e.Let(role, past ? Concat({*past, fresh}, 2, e.target()) : fresh);
  e.Output(present, input);
  return present;
}

// Hides what attn_mask, is_causal, the window and nonpad_kv_seqlen say.
Term Mask(Emitter& e, Term scores) {
  constexpr absl::string_view kHide = "$0.mask_fill($1, f64::NEG_INFINITY)";
  if (e.Has(3)) {
    const Term mask = e.Tensor(3);
    if (mask.rank() < 1 || mask.rank() > 4)
      e.Refuse("the mask needs one to four axes");
    const Term key = e.Input(1);
    if (!e.failed() && mask.dims.back() == 1 &&
        (e.Has(4) || key.dims[key.rank() - 2] != 1)) {
      e.Refuse(
          "opsets disagree on whether a mask for one key is broadcast or "
          "padded; expand it first");
    }
    // The logarithm takes true to 0 and false to minus infinity.
    const Term bias = Lift(Cast(mask, scores.dtype), 4)
                          .Then(mask.is_bool() ? "$0.log()" : "$0");
    scores = e.Let("biased", scores.Then("ops::bias_scores($0, $1)", bias));
  }
  // How far before and after its own place a query sees; -1 for no bound.
  const int64_t before = e.Int("left_window_size", -1);
  const int64_t window_after = e.Int("right_window_size", -1);
  const int64_t after = e.Flag("is_causal") ? 0 : window_after;
  if (std::min(before, window_after) < -1 ||
      std::max(before, after) > kMaxWindow) {
    e.Refuse("the size of its window is out of range");
  }
  if (e.Has(6) && (before >= 0 || after >= 0)) {
    e.Refuse("is_causal or a window is not supported with nonpad_kv_seqlen");
  }
  const auto hide_diagonals = [&](absl::string_view role,
                                  absl::string_view test, int64_t shift) {
    std::string bound = Spell(shift);
    if (e.Has(4) && !e.failed()) bound = e.Tensor(4).SignedExtent(2, shift);
    scores = e.Let(role, scores.Then(kHide, Code("ops::diagonals(&$0).$1($2)",
                                                 scores, test, bound)));
  };
  if (after >= 0) hide_diagonals("causal", "greater_elem", after);
  if (before >= 0) hide_diagonals("recent", "lower_elem", -before);
  if (e.Has(6)) {
    const Term lengths = e.TensorLike(6, Term::Of(DATA_TYPE_I64, 1), 1);
    if (e.failed()) return scores;
    scores =
        e.Let("unpadded",
              scores.Then(kHide, Code("ops::places(&$0, 3).greater_equal($1)",
                                      scores, AlongAxis(lengths, 0, 4))));
  }
  return scores;
}

void Attention(Emitter& e) {
  const Term query = e.Tensor(0, kFloat);
  e.TensorLike(1, query, query.rank());
  const Term key = Present(e, 1, "key");
  const Term value = Present(e, 2, "value");
  const Term heads = ByHeads(e, query, "q_num_heads");
  const float cap = e.Float("softcap");
  const int64_t shown = e.Int("qk_matmul_output_mode");
  REQUIRE(e, shown >= 0 && shown <= 3,
          "qk_matmul_output_mode must lie between 0 and 3");
  REQUIRE(
      e, shown != 0 || cap <= 0 || !e.Wants(3),
      "runtimes disagree on qk_matmul_output_mode 0 with softcap; use mode 1");
  const bool wants_f64 =
      graph::FromOnnxType(e.Int("softmax_precision")) == DATA_TYPE_F64;
  const DataType work = wants_f64 ? DATA_TYPE_F64 : Widen(query).dtype;
  const std::string scale =
      e.Has("scale") ? Code("Some($0)", e.Float("scale")) : "None";

  std::vector<Term> stages = {e.Let(
      "scores",
      Cast(heads, work)
          .Then("ops::attention_scores($0, $1, $2)", Cast(key, work), scale))};
  stages.push_back(
      cap > 0
          ? e.Let("capped", stages[0].Then(
                                "$0.div_scalar($1).tanh().mul_scalar($1)", cap))
          : stages[0]);
  stages.push_back(Mask(e, stages[1]));
  stages.push_back(
      e.Let("weights", stages[2].Then("ops::attention_weights($0)")));
  e.Output(
      AsGiven(stages[3].Then("$0.matmul(ops::share_heads($1, $0.dims()[1]))",
                             Cast(value, work)),
              query));
  e.Output(Cast(stages[shown], query.dtype), 3);
}

void RotaryEmbedding(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const auto angles = [&](int input, absl::string_view role) {
    const Term cache = e.TensorLike(input, x, e.Has(3) ? 2 : 3);
    if (!e.Has(3)) return Widen(cache);
    const Term positions = e.TensorLike(3, e.Input(3, kInt), 2);
    // Only the rows that are picked need widening.
    const Term table = OnDevice(e.Value(e.node().input(input), role));
    return Widen(e.Let(
        role, (e.Weights(input) ? table : cache)
                  .Then("ops::gather::<B, 2, 2, 3, _>($0, 0, $1)", positions)
                  .Ranked(3)));
  };
  const Term cos = angles(1, "cos");
  const Term sin = angles(2, "sin");
  const int64_t rotated = e.Count("rotary_embedding_dim", 0);
  const Term turned =
      Widen(ByHeads(e, x, "num_heads"))
          .Then("ops::rotate($0, $1, $2, $3, $4)", cos, sin,
                rotated == 0 ? "None" : Code("Some($0)", rotated),
                e.Flag("interleaved"));
  e.Output(AsGiven(turned, x));
}

}  // namespace

std::vector<Operator> AttentionOperators() {
  return {{"Attention", Attention}, {"RotaryEmbedding", RotaryEmbedding}};
}

}  // namespace loadstone::burn
