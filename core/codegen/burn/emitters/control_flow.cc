#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

// A subgraph, from its block's opening to its close.
class Body {
 public:
  Body(Emitter& e, absl::string_view attribute)
      : e_(e),
        id_(*e.node().Find<graph::GraphId>(attribute)),
        graph_(e.translator().model().graph(id_)) {
    e.Accept(attribute);
  }

  int input_count() const { return static_cast<int>(graph_.inputs.size()); }
  int output_count() const { return static_cast<int>(graph_.outputs.size()); }

  void Open(bool repeats) { e_.translator().OpenBlock(repeats); }
  Block Close(std::string ending) {
    return e_.translator().CloseBlock(std::move(ending));
  }

  // A variable of `type` for an input; the caller binds it.
  std::string DeclareInput(int input, const Term& type) {
    const std::optional<Term> inferred =
        e_.translator().InferredType(graph_.inputs[input]);
    if (inferred && !SameType(*inferred, type)) {
      e_.Refuse(
          Code("input $0 of its body has another type or rank than it is given",
               input));
    }
    Term term = e_.translator().Declare(InputName(input), type);
    term.is_unranked = type.is_unranked;
    e_.translator().Define(graph_.inputs[input], term);
    return term.code;
  }

  // `initial`, with the rank that the body gives it if it is an empty sequence.
  Term Ranked(int input, const Term& initial) {
    const std::optional<Term> inferred =
        e_.translator().InferredType(graph_.inputs[input]);
    return inferred ? RankedLike(initial, *inferred) : initial;
  }

  // As DeclareInput(), for a loop's count or condition: a native number, though
  // some exporters give it an axis.
  std::string DeclareCounter(int input, DataType dtype) {
    Term term =
        e_.translator().Declare(InputName(input), HostScalar(dtype, ""));
    std::string name = term.code;
    const std::optional<Term> inferred =
        e_.translator().InferredType(graph_.inputs[input]);
    if (inferred && inferred->rank() == 1) term = HostList(dtype, term.items);
    e_.translator().Define(graph_.inputs[input], term);
    return name;
  }

  // Translates the nodes, and returns the outputs, be they tensors or native.
  std::vector<Term> Translate() {
    e_.translator().Translate(id_);
    std::vector<Term> outputs;
    outputs.reserve(graph_.outputs.size());
    for (const graph::ValueId output : graph_.outputs) {
      outputs.push_back(e_.Value(output, "an output of its body"));
    }
    return outputs;
  }

  static bool SameType(const Term& a, const Term& b) {
    return a.dtype == b.dtype && a.rank() == b.rank() &&
           a.is_sequence == b.is_sequence && a.is_unranked == b.is_unranked;
  }

 private:
  std::string InputName(int input) const {
    return Code("$0_in$1", e_.name(), input + 1);
  }

  Emitter& e_;
  graph::GraphId id_;
  const graph::Graph& graph_;
};

Term TypeOf(const Term& term) {
  Term type = Term::Of(term.dtype, term.rank());
  type.is_sequence = term.is_sequence;
  type.is_unranked = term.is_unranked;
  return type;
}

std::vector<std::string> TensorCodes(absl::Span<const Term> terms) {
  std::vector<std::string> codes;
  for (const Term& term : terms) codes.push_back(OnDevice(term).code);
  return codes;
}

void If(Emitter& e) {
  Statement statement{
      .code = Code("if $0 {\n@} else {\n@}", e.Number(0, DATA_TYPE_BOOL))};
  std::vector<std::vector<Term>> results;
  for (const absl::string_view attribute : {"then_branch", "else_branch"}) {
    Body branch(e, attribute);
    REQUIRE(
        e,
        branch.input_count() == 0 && branch.output_count() == e.output_count(),
        "a branch does not have the outputs of the node");
    branch.Open(/*repeats=*/false);
    results.push_back(branch.Translate());
    statement.blocks.push_back(branch.Close(""));
  }
  std::vector<Term> types;
  for (int i = 0; i < e.output_count(); ++i) {
    results[0][i] = RankedLike(results[0][i], results[1][i]);
    results[1][i] = RankedLike(results[1][i], results[0][i]);
    REQUIRE(e, !results[0][i].is_unranked, "its output ", i,
            " is always an empty sequence, which has no rank; remove it");
    REQUIRE(e, Body::SameType(results[0][i], results[1][i]),
            "its branches give output ", i,
            " different ranks or types, and Rust needs one; fixing the "
            "dimensions may settle the condition");
    types.push_back(TypeOf(results[0][i]));
  }
  for (const int branch : {0, 1}) {
    statement.blocks[branch].ending = Tuple(TensorCodes(results[branch]));
  }
  e.Outputs(types, std::move(statement));
}

// What Loop and Scan share: a `for` loop that carries the tuple `state` from
// one iteration to the next, and pushes to lists that are stacked at the end.
class ForLoop {
 public:
  ForLoop(Emitter& e, Body& body) : e_(e), body_(body) {}

  // Input `input` of the body starts as `given`: a tensor, a sequence or a
  // native bool.
  void Carry(int input, const Term& given) {
    const Term initial = body_.Ranked(input, given);
    initial_.push_back(initial);
    carried_.push_back(initial.on_host
                           ? body_.DeclareCounter(input, initial.dtype)
                           : body_.DeclareInput(input, TypeOf(initial)));
  }

  // Binds the carried inputs, after all have been named.
  void Unpack() {
    if (!carried_.empty())
      e_.translator().Append({.names = carried_, .code = "state"});
  }

  // Takes the body's outputs: the next state, then the elements of the lists.
  // Returns the types of the state and of the stacked lists.
  std::vector<Term> Close(absl::Span<const Term> outputs) {
    std::vector<Term> results;
    std::vector<std::string> next;
    std::string ending;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Term output = i < initial_.size()
                              ? RankedLike(outputs[i], initial_[i])
                              : outputs[i];
      if (i >= carried_.size()) {
        if (output.is_sequence) e_.Refuse("sequences cannot be stacked");
        const std::string list = Code("iterations$0", i - carried_.size() + 1);
        lists_ += Code("let mut $0 = Vec::new();\n", list);
        ending += Code("$0.push($1);\n", list, OnDevice(output));
        results.push_back(Stacked(list, output));
      } else if (initial_[i].on_host) {
        if (!output.is_bool())
          e_.Refuse("the condition of its body is not a bool");
        next.push_back(OnHost(output, DATA_TYPE_BOOL).code);
        results.push_back(initial_[i]);
      } else {
        if (initial_[i].is_unranked) {
          e_.Refuse(
              Code("the tensors in output $0 of its body have no one known "
                   "rank, and Rust needs one",
                   i));
        } else if (!Body::SameType(output, initial_[i])) {
          e_.Refuse(Code(
              "output $0 of its body changes rank or type between iterations, "
              "and Rust needs one",
              i));
        }
        next.push_back(OnDevice(output).code);
        results.push_back(
            TypeOf(output).Is(carried_.size() == 1 ? "state" : "state.$0", i));
      }
    }
    if (!next.empty()) ending += Code("state = $0;\n", Tuple(next));
    ending.pop_back();
    block_ = body_.Close(std::move(ending));
    return results;
  }

  // Gives `results` as the node's outputs. `head` opens the loop.
  void Emit(absl::string_view head, absl::Span<const Term> results) {
    std::vector<std::string> initial;
    initial.reserve(initial_.size());
    for (const Term& term : initial_) initial.push_back(term.code);
    const std::string state =
        initial.empty() ? "" : Code("let mut state = $0;\n", Tuple(initial));
    Statement statement{.code = Code("{\n$0$1$2\n@}\n$3\n}", state, lists_,
                                     head, Tuple(TensorCodes(results)))};
    statement.blocks.push_back(std::move(block_));
    e_.Outputs(results, std::move(statement));
  }

 private:
  static Term Stacked(absl::string_view list, const Term& slice) {
    std::vector<int64_t> dims =
        slice.rank() == 0 ? std::vector<int64_t>{1} : slice.dims;
    absl::c_replace(dims, kUnknownExtent, int64_t{0});
    return Term::Of(slice.dtype, slice.rank() + 1)
        .Is("ops::stack_iterations::<B, $0, $1, _>($2, $3, $4)",
            slice.burn_rank(), slice.rank() + 1, list, dims,
            CreationOptions(slice.dtype));
  }

  Emitter& e_;
  Body& body_;
  std::vector<Term> initial_;
  std::vector<std::string> carried_;
  std::string lists_;
  Block block_;
};

void Loop(Emitter& e) {
  Body body(e, "body");
  std::vector<Term> initial;
  for (int i = 2; i < e.input_count(); ++i) {
    initial.push_back(e.TensorOrSequence(i));
  }
  const int carried = static_cast<int>(initial.size());
  const std::string count =
      e.Has(0) ? e.Number(0, DATA_TYPE_I64).code : "i64::MAX";
  const Term condition = e.Has(1) ? e.Number(1, DATA_TYPE_BOOL)
                                  : HostScalar(DATA_TYPE_BOOL, "true");
  REQUIRE(e,
          body.input_count() == carried + 2 &&
              body.output_count() == e.output_count() + 1 &&
              e.output_count() >= carried,
          "its body does not have the inputs and outputs of the node");

  body.Open(/*repeats=*/true);
  const std::string iteration = body.DeclareCounter(0, DATA_TYPE_I64);
  ForLoop loop(e, body);
  loop.Carry(1, condition);
  for (int i = 0; i < carried; ++i) loop.Carry(i + 2, initial[i]);
  loop.Unpack();
  const std::vector<Term> results = loop.Close(body.Translate());
  loop.Emit(Code("for #$0 in 0i64..$1 {\nif !state$2 {\nbreak;\n}", iteration,
                 count, carried > 0 ? ".0" : ""),
            absl::MakeSpan(results).subspan(1));
}

// An attribute with an entry for each of `count` lists; zeros by default.
std::vector<int64_t> PerList(Emitter& e, absl::string_view name, size_t count) {
  std::vector<int64_t> values = e.Ints(name);
  if (!values.empty() && values.size() != count)
    e.Refuse(Code("$0 needs $1 entries", name, count));
  values.resize(count);
  return values;
}

void Scan(Emitter& e) {
  Body body(e, "body");
  std::vector<Term> inputs;
  inputs.reserve(e.input_count());
  for (int i = 0; i < e.input_count(); ++i) inputs.push_back(e.Tensor(i));
  const int scanned = e.Count("num_scan_inputs");
  const int carried = e.input_count() - scanned;
  REQUIRE(e,
          carried >= 0 && body.input_count() == e.input_count() &&
              body.output_count() == e.output_count() &&
              e.output_count() >= carried,
          "its body does not have the inputs and outputs of the node");
  const std::vector<int64_t> input_axes =
      PerList(e, "scan_input_axes", scanned);
  const std::vector<int64_t> input_reversed =
      PerList(e, "scan_input_directions", scanned);
  const std::vector<int64_t> output_axes =
      PerList(e, "scan_output_axes", e.output_count() - carried);
  const std::vector<int64_t> output_reversed =
      PerList(e, "scan_output_directions", e.output_count() - carried);
  std::vector<int> axes(scanned);
  for (int i = 0; i < scanned; ++i)
    axes[i] = e.Axis(input_axes[i], inputs[carried + i].rank());
  RETURN_IF_REFUSED(e);

  body.Open(/*repeats=*/true);
  ForLoop loop(e, body);
  for (int i = 0; i < carried; ++i) loop.Carry(i, inputs[i]);
  loop.Unpack();
  const std::string iteration =
      e.translator()
          .Declare(e.name() + "_iteration", HostScalar(DATA_TYPE_I64, ""))
          .code;
  for (int i = 0; i < scanned; ++i) {
    const Term slice = Cast(
        RemoveAxes(Widen(inputs[carried + i])
                       .Then(input_reversed[i] ? "ops::pick($0, $1, -1 - $2)"
                                               : "ops::pick($0, $1, $2)",
                             axes[i], iteration),
                   {axes[i]}),
        inputs[carried + i].dtype);
    e.translator().Append(
        {.names = {body.DeclareInput(carried + i, slice)}, .code = slice.code});
  }
  std::vector<Term> results = loop.Close(body.Translate());
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Term& stacked = results[carried + i];
    if (output_reversed[i]) stacked = stacked.Then("$0.flip([0])");
    std::vector<int> order = AxisRange(1, stacked.rank());
    order.insert(order.begin() + e.Axis(output_axes[i], stacked.rank()), 0);
    stacked = Permute(stacked, order);
  }
  loop.Emit(Code("for #$0 in 0..$1 {", iteration,
                 inputs[carried].SignedExtent(axes[0])),
            results);
}

}  // namespace

std::vector<Operator> ControlFlowOperators() {
  return {{"If", If}, {"Loop", Loop}, {"Scan", Scan}};
}

}  // namespace loadstone::burn
