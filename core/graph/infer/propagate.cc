#include "core/graph/infer/propagate.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/graph/infer/facts/declarations.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph {
namespace ops {
namespace {

// A loop's body is inferred a few times on trial (see Generalize() in
// rules/control_flow.cc), and nested loops multiply that. All trials together
// may cost as much as this many sweeps of the model.
constexpr int64_t kTrialSweeps = 16;
constexpr int64_t kSpareTrialWork = 100'000;
constexpr int kNodesBetweenChecks = 16;

int64_t WorkOf(const Node& node) {
  return 1 + std::ssize(node.inputs) + std::ssize(node.outputs);
}

uint64_t ConstantBytes(const Model& model) {
  uint64_t bytes = 0;
  for (const Value& value : model.values) {
    if (value.constant && !value.constant->is_strings()) {
      bytes = std::min(bytes + value.constant->tensor().size_bytes(), kTiB);
    }
  }
  return bytes;
}

void RequireTensors(Site& site) {
  for (size_t i = 0; i < site.input_count(); ++i) {
    if (site.input(i).is_container()) {
      site.Fail("input ", i, " must be a tensor, not a sequence, optional or ",
                "map");
    }
  }
}

void CheckExtents(Site& site, size_t output) {
  const Fact& fact = site.output(output);
  if (!fact.dims) return;
  Shape numbers;
  bool overflows = false;
  for (const Expr& extent : *fact.dims) {
    if (extent.high() < 0) {
      return site.Fail("output ", output, " would have the negative extent ",
                       Printable(extent.Text()));
    }
    overflows |= extent.overflowed();
    numbers.push_back(extent.number().value_or(1));
  }
  if (overflows || !ElementCount(numbers).ok()) {
    site.Fail("the size of output ", output, ", ", ExtentsText(*fact.dims),
              ", overflows");
  }
}

// Sets what an output's `from_data` and `obscured` inherit from the inputs.
void TraceSources(const Site& site, Fact& output) {
  const Node& node = site.node();
  const bool reads_shape = node.op() == "Shape" || node.op() == "Size";
  const auto from_data = [](const Expr& extent) {
    return extent.DependsOn(Origin::kData);
  };
  output.from_data = !node.Subgraphs().empty();
  // A rule for one of ONNX Runtime's operators may not cover every output. It
  // is to blame for an unknown rank only if it was given every input's rank.
  bool rule_fell_short = !node.current && !output.dims;
  output.obscured = false;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const Fact& input = site.input(i);
    if (site.Has(i) && !input.dims) rule_fell_short = false;
    output.obscured |= input.obscured;
    output.from_data |=
        reads_shape ? input.dims && absl::c_any_of(*input.dims, from_data)
                    : input.from_data;
  }
  output.obscured |= rule_fell_short;
}

bool ReadsFloatWeights(const Model& model, const Node& node) {
  return absl::c_any_of(node.inputs, [&](ValueId id) {
    const Constant* constant = model.FindConstant(id);
    return constant && IsFloat(constant->dtype()) &&
           !model.values[id].is_literal;
  });
}

// The branch that an If always takes.
std::optional<GraphId> TakenBranch(Site& site) {
  if (site.node().op() != "If") return std::nullopt;
  const std::optional<int64_t> condition = site.Integer(0).number();
  if (!condition) return std::nullopt;
  const auto* branch = site.node().Find<GraphId>(
      *condition != 0 ? "then_branch" : "else_branch");
  if (branch == nullptr) return std::nullopt;
  const Graph& graph = site.sweep().model().graph(*branch);
  if (!graph.inputs.empty() || graph.outputs.size() != site.output_count()) {
    return std::nullopt;
  }
  return *branch;
}

class Propagator final : public Sweep {
 public:
  // With `proven`, the facts of an earlier sweep, this one assumes the claims.
  Propagator(Model& model, Notes* folded, Findings& findings,
             const Context& context, const std::vector<Fact>* proven = nullptr)
      : model_(model),
        folded_(folded),
        findings_(findings),
        context_(context),
        budget_(ConstantBytes(model)),
        facts_(model.values.size()),
        swept_(model.graphs.size()),
        proven_(proven) {
    for (const Graph& graph : model.graphs) {
      for (const Node& node : graph.nodes) {
        trial_work_ += kTrialSweeps * WorkOf(node);
      }
    }
  }

  absl::Status Run() {
    for (size_t id = 0; id < facts_.size(); ++id) {
      const Value& value = model_.values[id];
      if (value.constant) facts_[id] = Fact::Of(*value.constant);
    }
    DefineInputs();
    main_outputs_.insert(model_.main().outputs.begin(),
                         model_.main().outputs.end());
    SweepGraph(GraphId::kMain);
    return status_;
  }

  const std::vector<Fact>& facts() const { return facts_; }
  // Whether a sweep that assumes the file's claims could learn more.
  bool skipped_claims() const { return skipped_claims_; }

  const Model& model() const override { return model_; }
  const Context& context() const override { return context_; }
  Budget& budget() override { return budget_; }
  Fact& FactOf(ValueId id) override { return facts_[id]; }
  void Abort(absl::Status status) override { status_.Update(status); }

  std::vector<Fact> InferBody(GraphId body,
                              const std::vector<Fact>& inputs) override {
    const Graph& graph = model_.graph(body);
    ++body_depth_;
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      Fact fact = i < inputs.size() ? inputs[i] : Fact();
      fact.from_data = true;
      fact.obscured |= i >= inputs.size();
      Define(graph.inputs[i], std::move(fact));
    }
    SweepGraph(body);
    --body_depth_;
    if (trying()) {
      trial_work_ -= std::ssize(graph.inputs) + std::ssize(graph.outputs);
    }
    std::vector<Fact> outputs;
    outputs.reserve(graph.outputs.size());
    for (const ValueId id : graph.outputs) {
      outputs.push_back(id == kAbsent ? Fact() : facts_[id]);
    }
    return outputs;
  }

  std::optional<std::vector<Fact>> TryBody(
      GraphId body, const std::vector<Fact>& inputs) override {
    if (trial_work_ <= 0) return std::nullopt;
    ++trial_depth_;
    std::vector<Fact> outputs = InferBody(body, inputs);
    --trial_depth_;
    return outputs;
  }

 private:
  bool trying() const { return trial_depth_ > 0; }
  bool folding() const { return folded_ != nullptr && !trying(); }

  bool assumes_claims() const { return proven_ != nullptr; }

  // Runtimes do not check that two axes of one name are equal, and exporters
  // give one name to axes that differ, so each such axis is its own unknown.
  void DefineInputs() {
    for (const ValueId id : model_.main().inputs) {
      const Type& type = model_.TypeOf(id);
      const bool wrapped = type.kind == Type::Kind::kOptional;
      for (const Dim& dim :
           (wrapped ? *type.element : type).dims.value_or(Dims())) {
        ++input_symbols_[dim.symbol()];
      }
    }
    for (const ValueId id : model_.main().inputs) {
      if (model_.values[id].constant) continue;
      Fact& fact = facts_[id] = Fact::Of(model_.TypeOf(id));
      fact.from_data = true;
      SeparateSymbols(fact, /*all=*/false);
      NameExtents(fact, Origin::kUnknown);
    }
  }

  // Makes anonymous the symbols that several axes of the inputs have, or `all`.
  void SeparateSymbols(Fact& fact, bool all) {
    if (assumes_claims()) return;
    if (fact.element) {
      Fact element = *fact.element;
      SeparateSymbols(element, all);
      fact.element = std::make_shared<const Fact>(std::move(element));
    }
    if (!fact.dims) return;
    for (Expr& extent : *fact.dims) {
      if (!extent.IsSymbol()) continue;
      if (!all && input_symbols_[extent.Text()] < 2) continue;
      extent = Expr::Anonymous(++anonymous_count_,
                               all ? Origin::kUnknown : Origin::kSharedName);
      skipped_claims_ = true;
    }
  }

  void SweepGraph(GraphId id) {
    Graph& graph = model_.graph(id);
    std::vector<Node> kept;
    if (folding()) kept.reserve(graph.nodes.size());
    SweepNodes(graph, kept);
    if (folding()) graph.nodes = std::move(kept);
    if (!trying()) swept_[static_cast<size_t>(id)] = true;
  }

  // When folding, moves the nodes that still have to run to `kept`.
  void SweepNodes(Graph& graph, std::vector<Node>& kept) {
    for (Node& node : graph.nodes) {
      if (++visits_ % kNodesBetweenChecks == 0) Abort(context_.Check());
      if (!status_.ok()) return;
      if (trying()) trial_work_ -= WorkOf(node);
      Redirect(node.inputs);
      if (!Visit(node, kept) && folding()) kept.push_back(std::move(node));
    }
    Redirect(graph.outputs);
  }

  void Redirect(std::vector<ValueId>& ids) const {
    if (replacements_.empty()) return;
    for (ValueId& id : ids) {
      const auto found = replacements_.find(id);
      if (found != replacements_.end()) id = found->second;
    }
  }

  // Returns whether the node has been folded away.
  bool Visit(const Node& node, std::vector<Node>& kept) {
    const Rule* rule = FindRule(node);
    if (rule == nullptr) {
      VisitOpaque(node);
      return false;
    }
    Site site(node, *this);
    if (const auto branch = TakenBranch(site)) {
      TakeBranch(node, *branch, kept);
      return folding();
    }
    if (!rule->takes_containers) RequireTensors(site);
    if (!site.failed()) rule->apply(site);
    for (size_t i = 0; i < site.output_count(); ++i) CheckExtents(site, i);
    if (site.failed()) {
      // What ONNX Runtime's own operators admit is not ours to judge.
      if (node.current) Report(node, site.failure());
      VisitOpaque(node);
      return false;
    }
    SweepOtherBodies(node);
    std::vector<Fact> outputs = site.TakeOutputs();
    // A Constant node is still here only because the caller wants it kept.
    bool constant = !outputs.empty() && node.op() != "Constant";
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] == kAbsent) continue;
      constant &= outputs[i].constant.has_value();
      CheckRank(node, outputs[i]);
      TraceSources(site, outputs[i]);
      Define(node.outputs[i], std::move(outputs[i]),
             site.reads_data() ? Origin::kData : Origin::kUnknown);
    }
    if (!constant || !folding()) return false;
    folded_->AddLazily([&] { return "computed " + Describe(model_, node); });
    const bool is_literal = !ReadsFloatWeights(model_, node);
    for (const ValueId id : node.outputs) {
      if (id == kAbsent) continue;
      model_.values[id].constant = facts_[id].constant;
      model_.values[id].is_literal = is_literal;
    }
    return true;
  }

  // For a node without a rule, or one that failed: takes the outputs' types
  // from the file's declarations.
  void VisitOpaque(const Node& node) {
    SweepOtherBodies(node);
    for (const ValueId id : node.outputs) {
      if (id == kAbsent) continue;
      Fact fact = stale_ ? Fact() : Fact::Of(model_.values[id].declared_type);
      SeparateSymbols(fact, /*all=*/true);
      fact.obscured = fact.from_data = true;
      Define(id, std::move(fact));
    }
  }

  // Sweeps the node's bodies that its rule did not, knowing nothing of their
  // inputs.
  void SweepOtherBodies(const Node& node) {
    if (trying()) return;
    for (const GraphId body : node.Subgraphs()) {
      if (!swept_[static_cast<size_t>(body)]) InferBody(body, {});
    }
  }

  // When folding, the branch's nodes take the place of the If.
  void TakeBranch(const Node& node, GraphId id, std::vector<Node>& kept) {
    Graph& branch = model_.graph(id);
    if (!folding()) {
      const std::vector<Fact> outputs = InferBody(id, {});
      SweepOtherBodies(node);
      for (size_t i = 0; i < outputs.size(); ++i) {
        Define(node.outputs[i], outputs[i]);
      }
      return;
    }
    folded_->Add(absl::StrCat("replaced ", Describe(model_, node),
                              " by the branch that it always takes"));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      HandOverDeclaration(node.outputs[i], branch.outputs[i]);
    }
    SweepNodes(branch, kept);
    branch.nodes.clear();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kAbsent) {
        replacements_[node.outputs[i]] = branch.outputs[i];
      }
    }
  }

  void HandOverDeclaration(ValueId from, ValueId to) {
    if (from == kAbsent || to == kAbsent) return;
    const Type& declared = model_.values[from].declared_type;
    if (declared.dims) model_.values[to].declared_type = declared;
    if (main_outputs_.contains(from)) main_outputs_.insert(to);
  }

  // A body may never run with the shapes at hand, so its faults only warn.
  void Report(const Node& node, absl::string_view failure) {
    if (trying()) return;
    const std::string subject = Describe(model_, node);
    if (body_depth_ == 0) {
      findings_.errors.Add(absl::StrCat(subject, " cannot run: ", failure));
    } else {
      findings_.warnings.Add(
          absl::StrCat(subject, " fails if it is reached: ", failure));
    }
  }

  void CheckRank(const Node& node, const Fact& fact) {
    const Limit& limit = context_.limits().rank;
    if (fact.dims && fact.dims->size() > limit.value) {
      Abort(Annotate(limit.Exceeded(fact.dims->size(), "an output's rank"),
                     Describe(model_, node)));
    }
  }

  // Replaces each unknown extent with a new anonymous symbol. Later nodes can
  // then tell that two extents are the same, or divide one by the other.
  // Returns which extents those were.
  std::vector<bool> NameExtents(Fact& fact, Origin origin) {
    std::vector<bool> is_new;
    if (!fact.dims) return is_new;
    for (Expr& extent : *fact.dims) {
      extent = extent.AsExtent();
      is_new.push_back(!extent.known());
      if (is_new.back()) extent = Expr::Anonymous(++anonymous_count_, origin);
    }
    return is_new;
  }

  // `origin` is that of the extents that `fact` leaves unknown.
  void Define(ValueId id, Fact fact, Origin origin = Origin::kUnknown) {
    if (id == kAbsent || model_.values[id].constant) return;
    const Type& declared = model_.values[id].declared_type;
    const bool obscured = fact.obscured;
    const bool from_data = fact.from_data;
    if (Compare(fact, declared) != Agreement::kContradictory) {
      AdoptType(fact, declared);
      AdoptRank(fact, declared, obscured);
    }
    const std::vector<bool> is_new = NameExtents(fact, origin);
    if (!trying()) Publish(id, fact, is_new, obscured);
    fact.obscured = obscured && !fact.dims;
    fact.from_data = from_data;
    facts_[id] = std::move(fact);
  }

  void AdoptRank(Fact& fact, const Type& declared, bool obscured) {
    if (fact.kind != declared.kind || fact.dims || !declared.dims) return;
    if (!obscured && !assumes_claims()) {
      skipped_claims_ = true;
      return;
    }
    assumed_rank_ |= !obscured;
    fact.dims.emplace(declared.dims->size());
  }

  void Publish(ValueId id, const Fact& fact, const std::vector<bool>& is_new,
               bool obscured) {
    Value& value = model_.values[id];
    const Type& declared = value.declared_type;
    const Type inferred = ToType(fact);
    const Agreement agreement = Compare(fact, declared);
    if (agreement == Agreement::kContradictory) {
      findings_.warnings.Add(absl::StrCat(
          "value ", Quote(value.original_name), " is declared as ",
          Abbreviate(TypeText(declared), kMaxTypeBytes), " but is ",
          Abbreviate(TypeText(inferred), kMaxTypeBytes),
          "; the declaration is ignored"));
    }
    stale_ |= agreement != Agreement::kConsistent;
    Type shown = inferred;
    // A body's declarations often describe just the run that was traced.
    if (!stale_ && body_depth_ == 0 && fact.dims && declared.dims) {
      ShowDeclaredExtents(id, *fact.dims, is_new, *shown.dims);
    }
    if (assumes_claims()) {
      Type merged = value.type;
      MergeClaims(shown, (*proven_)[id], merged);
      if (assumed_rank_ && main_outputs_.contains(id)) {
        DropUndeclaredNumbers(value, merged);
      }
      shown = std::move(merged);
    } else {
      value.type = obscured ? shown : inferred;
    }
    value.annotated_type.reset();
    if (!(shown == value.type)) value.annotated_type = std::move(shown);
  }

  // The file may state an extent that first arises at this value, and may name
  // one of the model's outputs. But an extent that the data decides, or that
  // has a formula, is not that of an input.
  void ShowDeclaredExtents(ValueId id, const Extents& extents,
                           const std::vector<bool>& is_new, Dims& shown) const {
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const Expr& extent = extents[axis];
      const Dim& claim = (*model_.values[id].declared_type.dims)[axis];
      const bool names_output = claim.is_symbol() && main_outputs_.contains(id);
      if (!shown[axis].is_unknown() || !(is_new[axis] || names_output))
        continue;
      const bool refuted =
          claim.is_symbol() && input_symbols_.contains(claim.symbol()) &&
          (extent.DependsOn(Origin::kData) || !extent.IsSymbol());
      if (!refuted) shown[axis] = claim;
    }
  }

  Dim ToDim(const Expr& extent) const {
    if (extent.number()) return Dim(*extent.number());
    const std::optional<std::string> name = extent.Name();
    // A formula must not pass for an input's symbol of the same spelling.
    if (!name || (!extent.IsSymbol() && input_symbols_.contains(*name))) {
      return {};
    }
    return Dim::Symbol(*name);
  }

  Type ToType(const Fact& fact) const {
    Type type{.kind = fact.kind, .dtype = fact.dtype};
    if (fact.element) {
      type.element = std::make_shared<const Type>(ToType(*fact.element));
    }
    if (fact.dims) {
      type.dims.emplace().reserve(fact.dims->size());
      for (const Expr& extent : *fact.dims) type.dims->push_back(ToDim(extent));
    }
    return type;
  }

  static constexpr size_t kMaxTypeBytes = 120;

  Model& model_;
  Notes* const folded_;
  Findings& findings_;
  const Context& context_;
  absl::Status status_;
  Budget budget_;
  // By ValueId and by GraphId.
  std::vector<Fact> facts_;
  std::vector<bool> swept_;
  const std::vector<Fact>* const proven_;
  // From the outputs of removed Ifs to those of their branches.
  absl::flat_hash_map<ValueId, ValueId> replacements_;
  absl::flat_hash_set<ValueId> main_outputs_;
  // How many axes of the inputs have each name.
  absl::flat_hash_map<std::string, int> input_symbols_;
  bool skipped_claims_ = false;
  // Whether some value has a rank that only its declaration vouches for.
  bool assumed_rank_ = false;
  // Set once a declared type has proved wrong or too specific. The file's
  // declared extents are not trusted after that.
  bool stale_ = false;
  int body_depth_ = 0;
  int trial_depth_ = 0;
  int64_t trial_work_ = kSpareTrialWork;
  int64_t visits_ = 0;
  int64_t anonymous_count_ = 0;
};

}  // namespace
}  // namespace ops

absl::Status Propagate(Model& model, Notes* folded, Findings& findings,
                       const Context& context) {
  ops::Propagator proof(model, folded, findings, context);
  RETURN_IF_ERROR(proof.Run());
  if (!proof.skipped_claims() || findings.errors.count() > 0) {
    return absl::OkStatus();
  }
  // A node that fails only under a claim refutes the claim, not the model.
  Findings ignored;
  return ops::Propagator(model, nullptr, ignored, context, &proof.facts())
      .Run();
}

}  // namespace loadstone::graph
