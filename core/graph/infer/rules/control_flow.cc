#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

using Facts = std::vector<Fact>;
using Kind = Type::Kind;

// The most rounds of Generalize(). Most loops need two.
constexpr int kMaxRounds = 6;

// The body in the attribute `name`, if it has so many inputs and outputs.
std::optional<GraphId> Body(Site& site, absl::string_view name, size_t inputs,
                            size_t outputs) {
  const auto* id = site.node().Find<GraphId>(name);
  if (id == nullptr) {
    site.Fail("it lacks '", name, "'");
    return std::nullopt;
  }
  const Graph& body = site.sweep().model().graph(*id);
  if (body.inputs.size() == inputs && body.outputs.size() == outputs) {
    return *id;
  }
  site.Fail("'", name, "' must have ", inputs, " inputs and ", outputs,
            " outputs, but has ", body.inputs.size(), " and ",
            body.outputs.size());
  return std::nullopt;
}

// The sweep itself deals with an If whose condition is known.
void If(Site& site) {
  const auto then_branch = Body(site, "then_branch", 0, site.output_count());
  const auto else_branch = Body(site, "else_branch", 0, site.output_count());
  if (!then_branch || !else_branch) return;
  site.SizeByData();
  const Facts first = site.sweep().InferBody(*then_branch, {});
  const Facts second = site.sweep().InferBody(*else_branch, {});
  for (size_t i = 0; i < site.output_count(); ++i) {
    site.output(i) = Join(first[i], second[i]);
    // Both branches must give one type, so either tells it.
    if (site.output(i).kind == Kind::kUnknown) {
      site.output(i) = (first[i].kind == Kind::kUnknown ? second[i] : first[i])
                           .WithoutShapes();
    }
  }
}

// Where the loop-carried values are among a body's inputs and outputs.
struct Carried {
  size_t first_input;
  size_t first_output;
  size_t count;
};

// Finds facts for the loop-carried `inputs` that are true in every iteration,
// starting from those of the first. Each round infers the body and joins its
// outputs into its inputs, until nothing changes. For a body that appends a row
// to a carried F32[1, 4]:
//
//   round 1: in [1, 4], out [2, 4], joined [?, 4]
//   round 2: in [?, 4], out [?, 4], unchanged
//
// Returns the body's outputs for the final inputs. If the rounds or the budget
// run out, it drops the carried values' shapes and returns nothing.
std::optional<Facts> Generalize(Site& site, GraphId body, Carried carried,
                                Facts& inputs) {
  const auto state =
      absl::MakeSpan(inputs).subspan(carried.first_input, carried.count);
  Facts bare;
  for (Fact& fact : state) {
    fact = fact.WithoutContents();
    bare.push_back(fact.WithoutShapes());
  }
  for (int round = 0; round < kMaxRounds; ++round) {
    std::optional<Facts> outputs = site.sweep().TryBody(body, inputs);
    if (!outputs) break;
    bool stable = true;
    for (size_t i = 0; i < state.size(); ++i) {
      Fact joined = Join(state[i], (*outputs)[carried.first_output + i]);
      if (joined.kind == Kind::kUnknown) joined = bare[i];
      stable &= SaysTheSame(joined, state[i]);
      state[i] = std::move(joined);
    }
    if (stable) return outputs;
  }
  std::move(bare.begin(), bare.end(), state.begin());
  return std::nullopt;
}

// The result of stacking each iteration's `slice` along a new axis.
Fact Stacked(Site& site, const Fact& slice, int64_t axis,
             const Expr& iterations) {
  Fact stack = Fact::Tensor(slice.dtype, slice.dims);
  if (!stack.dims) return stack;
  if (const auto place = site.Axis(axis, stack.dims->size() + 1)) {
    stack.dims->insert(stack.dims->begin() + *place, iterations);
  }
  return stack;
}

// The iteration number or the condition: a scalar, unless the body declares it
// as a vector of one.
Fact Counter(Site& site, GraphId body, size_t input, DataType dtype) {
  const Model& model = site.sweep().model();
  const ValueId id = model.graph(body).inputs[input];
  const bool is_vector =
      id != kAbsent && model.values[id].declared_type.rank() == 1;
  return Fact::Tensor(dtype, Extents(is_vector ? 1 : 0, 1));
}

bool IsTrue(Site& site, const Fact& fact) {
  if (fact.dtype != DATA_TYPE_BOOL) return false;
  if (fact.elements) {
    return fact.elements->size() == 1 && fact.elements->front().integer.Is(1);
  }
  if (!fact.constant || fact.constant->tensor().element_count() != 1) {
    return false;
  }
  const auto elements = Decode(fact.constant->tensor(), site.sweep().context());
  site.sweep().Abort(elements.status());
  return elements.ok() && elements->front().integer.Is(1);
}

void Loop(Site& site) {
  const size_t count = site.input_count() > 2 ? site.input_count() - 2 : 0;
  if (site.output_count() < count) {
    return site.Fail("it has fewer outputs than carried values");
  }
  const auto body = Body(site, "body", count + 2, site.output_count() + 1);
  if (!body) return;
  site.SizeByData();
  Facts inputs = {Counter(site, *body, 0, DATA_TYPE_I64),
                  Counter(site, *body, 1, DATA_TYPE_BOOL)};
  for (size_t i = 0; i < count; ++i) inputs.push_back(site.input(i + 2));

  // The condition is true in any iteration that runs. If the body then always
  // returns true, the loop runs for exactly its trip count.
  inputs[1].elements = std::make_shared<const Elements>(1, Element{1});
  const std::optional<Facts> tried =
      Generalize(site, *body, {2, 1, count}, inputs);
  inputs[1].elements = nullptr;
  const bool runs_to_limit = tried && IsTrue(site, tried->front()) &&
                             (!site.Has(1) || IsTrue(site, site.input(1)));
  const Expr iterations = runs_to_limit ? Max(site.Integer(0), 0) : Expr();

  const Facts outputs = site.sweep().InferBody(*body, inputs);
  for (size_t i = 0; i < site.output_count(); ++i) {
    const Fact& last = outputs[i + 1];
    if (i >= count) {
      site.output(i) = Stacked(site, last, 0, iterations);
    } else if (iterations.low() > 0) {
      site.output(i) = last.WithoutContents();
    } else {
      const Fact& any = inputs[i + 2];
      const bool unwrapped = any.kind == Kind::kOptional &&
                             last.kind != Kind::kOptional &&
                             last.kind != Kind::kUnknown;
      site.output(i) = unwrapped ? *any.element : any;
    }
  }
}

// Entry `i` of a list of axes that defaults to zeros.
int64_t ListedAxis(Site& site, absl::string_view name, size_t i) {
  const absl::Span<const int64_t> axes = site.node().Ints(name);
  if (i < axes.size()) return axes[i];
  if (!axes.empty()) site.Fail("'", name, "' has too few entries");
  return 0;
}

void Scan(Site& site) {
  const auto scanned = static_cast<size_t>(site.Positive("num_scan_inputs"));
  if (scanned > site.input_count() ||
      site.input_count() - scanned > site.output_count()) {
    return site.Fail("'num_scan_inputs' is ", scanned,
                     ", which does not fit its inputs and outputs");
  }
  const size_t count = site.input_count() - scanned;
  const auto body = Body(site, "body", site.input_count(), site.output_count());
  if (!body) return;
  Facts inputs;
  Expr iterations;
  for (size_t i = 0; i < site.input_count(); ++i) {
    Fact& fact = inputs.emplace_back(site.input(i).WithoutContents());
    if (i < count || !fact.dims) continue;
    const auto axis = site.Axis(ListedAxis(site, "scan_input_axes", i - count),
                                fact.dims->size());
    if (!axis) return;
    iterations =
        site.Agree(iterations, (*fact.dims)[*axis], "the scanned extents");
    fact.dims->erase(fact.dims->begin() + *axis);
  }
  Generalize(site, *body, {0, 0, count}, inputs);
  const Facts outputs = site.sweep().InferBody(*body, inputs);
  for (size_t i = 0; i < site.output_count(); ++i) {
    site.output(i) =
        i < count ? inputs[i]
                  : Stacked(site, outputs[i],
                            ListedAxis(site, "scan_output_axes", i - count),
                            iterations);
  }
}

void SequenceMap(Site& site) {
  const auto body = Body(site, "body", site.input_count(), site.output_count());
  if (!body) return;
  Facts inputs;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const Fact& input = site.input(i);
    inputs.push_back(input.kind == Kind::kSequence ? *input.element
                                                   : input.WithoutContents());
  }
  const Facts outputs = site.sweep().InferBody(*body, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Fact item = Fact::Tensor(outputs[i].dtype, outputs[i].dims);
    if (item.dims) {
      // An anonymous extent may differ from item to item.
      for (Expr& extent : *item.dims) {
        if (!extent.number() && !extent.Name()) extent = {};
      }
    }
    site.output(i) = Fact::Sequence(item, site.input(0).count);
  }
}

}  // namespace

Rules ControlFlowRules() {
  return {
      {"If", If},
      {.op_type = "Loop", .apply = Loop, .takes_containers = true},
      {"Scan", Scan},
      {.op_type = "SequenceMap",
       .apply = SequenceMap,
       .takes_containers = true},
  };
}

}  // namespace loadstone::graph::ops
