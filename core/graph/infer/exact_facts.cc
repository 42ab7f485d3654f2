#include "core/graph/infer/exact_facts.h"

#include <memory>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph {
namespace {

// The operands of `integer` if it is a broadcast of two extents; else none.
ops::Extents BroadcastOperands(const ops::Expr& integer) {
  const ops::Polynomial polynomial = integer.polynomial();
  const ops::Atom* atom = polynomial.AsAtom();
  if (atom == nullptr || atom->kind != ops::Atom::Kind::kBroadcast) return {};
  return {ops::Expr::Of(atom->left), ops::Expr::Of(atom->right)};
}

// Whether `extent` is 0 whenever `cause` is. Both are known.
bool VanishesWith(const ops::Expr& extent, const ops::Expr& cause) {
  return extent.polynomial().Over(cause.polynomial()) ||
         absl::c_any_of(BroadcastOperands(extent), [&](const ops::Expr& part) {
           return part.known() && VanishesWith(part, cause);
         });
}

// What is left of `whole` when each formula of `parts` has cancelled one of its
// own, if that is a number.
ops::Expr NumericQuotient(ops::Extents whole, const ops::Extents& parts) {
  ops::Expr divisor = 1;
  for (const ops::Expr& part : parts) {
    if (part.number()) {
      divisor = divisor * part;
      continue;
    }
    const auto match = absl::c_find_if(
        whole, [&](const ops::Expr& extent) { return extent.SameAs(part); });
    if (match == whole.end()) return {};
    whole.erase(match);
  }
  const ops::Expr quotient = FloorDivide(ops::Product(whole), divisor);
  return quotient.number() && quotient.low() > 0 ? quotient : ops::Expr();
}

}  // namespace

// Applies the usual rules, and takes back what those only assume.
class ExactFacts::Sweeper final : public ops::Sweep {
 public:
  Sweeper(const Model& model, const Context& context, ExactFacts& known)
      : model_(model), context_(context), known_(known) {}

  absl::Status Run() {
    known_.facts_.resize(model_.values.size());
    for (size_t id = 0; id < model_.values.size(); ++id) {
      const Value& value = model_.values[id];
      if (value.constant) known_.facts_[id] = ops::Fact::Of(*value.constant);
    }
    for (const ValueId id : model_.main().inputs) {
      if (model_.FindConstant(id) != nullptr) continue;
      ops::Fact fact = RankOf(id);
      for (size_t axis = 0; fact.dims && axis < fact.dims->size(); ++axis) {
        const Dim& dim = (*model_.TypeOf(id).dims)[axis];
        if (dim.is_number()) (*fact.dims)[axis] = dim.number();
      }
      Define(id, std::move(fact));
    }
    SweepNodes();
    // A later node may have proved that the doubtful extent is not 0.
    if (doubted_) SweepNodes();
    return status_;
  }

  const Model& model() const override { return model_; }
  const Context& context() const override { return context_; }
  ops::Budget& budget() override { return budget_; }
  ops::Fact& FactOf(ValueId id) override { return known_.facts_[id]; }
  void Abort(absl::Status status) override { status_.Update(status); }

  // No rule is applied to a node that has a body.
  std::vector<ops::Fact> InferBody(GraphId,
                                   const std::vector<ops::Fact>&) override {
    return {};
  }
  std::optional<std::vector<ops::Fact>> TryBody(
      GraphId, const std::vector<ops::Fact>&) override {
    return std::nullopt;
  }

 private:
  void SweepNodes() {
    budget_ = ops::Budget(0);
    for (const Node& node : model_.main().nodes) {
      Abort(context_.Check());
      if (!status_.ok()) return;
      std::vector<ops::Fact> outputs = Apply(node);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        const ValueId id = node.outputs[i];
        if (id == kAbsent) continue;
        const bool inferred = i < outputs.size() && IsUsable(outputs[i]);
        Define(id, inferred ? std::move(outputs[i]) : RankOf(id));
      }
    }
  }

  // Nothing if no rule applies.
  std::vector<ops::Fact> Apply(const Node& node) {
    const ops::Rule* rule = node.current ? ops::FindRule(node) : nullptr;
    if (rule == nullptr || rule->takes_containers ||
        !node.Subgraphs().empty()) {
      return {};
    }
    ops::Site site(node, *this);
    rule->apply(site);
    if (site.failed()) return {};
    const absl::string_view op = node.op();
    if (op == "Reshape") {
      CorrectReshape(site);
    } else if (op == "Concat") {
      CorrectConcat(site);
    } else if (op == "MatMul") {
      NoteInnerExtents(site);
    } else if (op == "Resize" || absl::StrContains(op, "Pool") ||
               absl::StrContains(op, "Conv")) {
      ForgetWindowFormulas(site);
    }
    ForgetFormulasThatMayWrap(site.output());
    return site.TakeOutputs();
  }

  bool IsUsable(const ops::Fact& fact) const {
    return fact.kind == Type::Kind::kTensor && fact.dims &&
           fact.dims->size() <= context_.limits().rank.value &&
           absl::c_none_of(*fact.dims, [](const ops::Expr& extent) {
             return extent.high() < 0;
           });
  }

  ops::Fact RankOf(ValueId id) const {
    const Type& type = model_.TypeOf(id);
    if (!type.is_tensor()) return {};
    ops::Fact fact = ops::Fact::Tensor(type.dtype);
    if (type.dims) fact.dims.emplace(type.dims->size());
    return fact;
  }

  void NameIfUnknown(ops::Expr& extent) {
    extent = extent.AsExtent();
    if (!extent.known()) extent = ops::Expr::Anonymous(++anonymous_count_);
  }

  void Define(ValueId id, ops::Fact fact) {
    if (fact.dims) {
      for (ops::Expr& extent : *fact.dims) NameIfUnknown(extent);
    }
    known_.facts_[id] = std::move(fact);
  }

  // The extent that a Reshape without `allowzero` gives `axis`.
  ops::Expr CopyIfZero(const ops::Expr& asked, const ops::Extents& from,
                       size_t axis) {
    if (axis >= from.size()) known_.NotePositive(asked);
    if (known_.IsPositive(asked)) return asked;
    if (asked.Is(0)) return axis < from.size() ? from[axis] : ops::Expr();
    if (VanishesWith(from[axis], asked)) return asked;
    doubted_ = true;
    return {};
  }

  void CorrectReshape(ops::Site& site) {
    ops::Fact& output = site.output();
    const ops::Extents* from = site.dims(0);
    const std::optional<ops::Extents> target = site.Integers(1);
    if (!output.dims || !target) return;
    if (from && ops::ToShape(*from) && ops::ToShape(*target)) return;
    output = ops::Fact::Tensor(output.dtype, ops::Extents(target->size()));
    if (from == nullptr) return;
    const bool zero_copies = !site.Flag("allowzero");
    ops::Expr* rest = nullptr;
    ops::Extents others;
    for (size_t axis = 0; axis < target->size(); ++axis) {
      const ops::Expr& asked = (*target)[axis];
      ops::Expr& extent = (*output.dims)[axis];
      if (asked.Is(-1)) {
        rest = &extent;
        continue;
      }
      if (asked.low() >= 0) {
        extent = zero_copies ? CopyIfZero(asked, *from, axis) : asked;
      }
      NameIfUnknown(extent);
      others.push_back(extent);
    }
    if (rest == nullptr) return;
    if (!zero_copies) {
      // Here ONNX Runtime accepts a 0 beside the -1, and divides the rest.
      *rest = NumericQuotient(*from, others);
      return;
    }
    for (const ops::Expr& extent : others) known_.NotePositive(extent);
    *rest = FloorDivide(ops::Product(*from), ops::Product(others));
  }

  // ONNX Runtime does not compare the extents of an empty part with the rest.
  static void CorrectConcat(ops::Site& site) {
    if (!site.output().dims) return;
    ops::Extents& result = *site.output().dims;
    const auto joined = site.Axis(site.node().Int("axis"), result.size());
    for (size_t i = 0; i < site.input_count(); ++i) {
      const ops::Extents part = site.Ranked(i, result.size());
      for (size_t axis = 0; axis < result.size(); ++axis) {
        if (axis == joined || result[axis].number()) continue;
        if (!result[axis].SameAs(part[axis])) result[axis] = {};
      }
    }
  }

  void NoteInnerExtents(const ops::Site& site) {
    const ops::Extents* a = site.dims(0);
    const ops::Extents* b = site.dims(1);
    if (a == nullptr || b == nullptr || a->empty() || b->size() < 2) return;
    known_.NoteEqual(a->back(), (*b)[b->size() - 2]);
  }

  // Those formulas assume that a window fits its input.
  static void ForgetWindowFormulas(ops::Site& site) {
    const ops::Extents* from = site.dims(0);
    for (size_t i = 0; i < site.output_count(); ++i) {
      std::optional<ops::Extents>& dims = site.output(i).dims;
      for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
        ops::Expr& extent = (*dims)[axis];
        const bool unchanged =
            from && axis < from->size() && extent.SameAs((*from)[axis]);
        if (!extent.number() && !unchanged) extent = {};
      }
    }
  }

  // The rules assume that every formula fits I32, but a hash of an extent
  // wraps.
  static void ForgetFormulasThatMayWrap(ops::Fact& fact) {
    if (fact.dtype != DATA_TYPE_I32 || !fact.elements) return;
    ops::Elements kept = *fact.elements;
    for (ops::Element& element : kept) {
      const ops::Expr& integer = element.integer;
      if (!integer.number() && !integer.IsSymbol()) element = {};
    }
    fact.elements = std::make_shared<const ops::Elements>(std::move(kept));
  }

  const Model& model_;
  const Context& context_;
  ExactFacts& known_;
  absl::Status status_;
  ops::Budget budget_{0};
  int64_t anonymous_count_ = 0;
  // Whether an extent is unknown only because it might be 0.
  bool doubted_ = false;
};

absl::StatusOr<ExactFacts> ExactFacts::Infer(const Model& model,
                                             const Context& context) {
  RETURN_IF_ERROR(
      ExpectMemory(model.values.size() * sizeof(ops::Fact), context));
  ExactFacts known;
  RETURN_IF_ERROR(Sweeper(model, context, known).Run());
  return known;
}

const ops::Fact& ExactFacts::Of(ValueId id) const {
  static const auto* const kNothing = new ops::Fact;
  return id == kAbsent || id >= std::ssize(facts_) ? *kNothing : facts_[id];
}

std::optional<ops::Extents> ExactFacts::Integers(ValueId id) const {
  const ops::Fact& fact = Of(id);
  if (!fact.elements || !IsInteger(fact.dtype)) return std::nullopt;
  ops::Extents integers;
  integers.reserve(fact.elements->size());
  for (const ops::Element& element : *fact.elements) {
    integers.push_back(element.integer);
  }
  return integers;
}

std::string ExactFacts::Key(const ops::Expr& integer) const {
  std::string key = integer.polynomial().Text();
  for (auto link = parents_.find(key); link != parents_.end();
       link = parents_.find(key)) {
    const auto next = parents_.find(link->second);
    if (next != parents_.end()) link->second = next->second;
    key = link->second;
  }
  return key;
}

bool ExactFacts::AreEqual(const ops::Expr& a, const ops::Expr& b) const {
  if (a.SameAs(b)) return true;
  return a.known() && b.known() && !a.number() && !b.number() &&
         Key(a) == Key(b);
}

bool ExactFacts::AreEqual(const ops::Extents& a, const ops::Extents& b) const {
  return absl::c_equal(a, b, [&](const ops::Expr& x, const ops::Expr& y) {
    return AreEqual(x, y);
  });
}

bool ExactFacts::IsPositive(const ops::Expr& integer) const {
  if (integer.low() > 0) return true;
  if (!integer.known() || integer.number()) return false;
  const ops::Polynomial polynomial = integer.polynomial();
  if (positive_.contains(polynomial.Text())) return true;
  if (polynomial.AsAtom() != nullptr) {
    const ops::Extents operands = BroadcastOperands(integer);
    return !operands.empty() && IsPositive(operands[0]) &&
           IsPositive(operands[1]);
  }
  bool any_positive = false;
  for (const ops::Polynomial::Term& term : polynomial.terms()) {
    if (term.coefficient < 0) return false;
    bool positive = true;
    for (const ops::AtomPtr& factor : term.factors) {
      if (factor->bounds.low < 0) return false;
      positive = positive && IsPositive(ops::Expr::Of(ops::Polynomial(factor)));
    }
    any_positive |= positive;
  }
  return any_positive;
}

void ExactFacts::NoteEqual(const ops::Expr& a, const ops::Expr& b) {
  if (!a.known() || !b.known() || a.number() || b.number()) return;
  std::string root = Key(a);
  std::string other = Key(b);
  if (root != other) parents_[std::move(other)] = std::move(root);
}

void ExactFacts::NotePositive(const ops::Expr& integer) {
  if (!integer.known() || integer.number()) return;
  const ops::Polynomial polynomial = integer.polynomial();
  if (!positive_.insert(polynomial.Text()).second) return;
  for (const ops::Expr& part : BroadcastOperands(integer)) NotePositive(part);
  if (polynomial.terms().size() != 1) return;
  for (const ops::AtomPtr& factor : polynomial.terms()[0].factors) {
    if (factor->bounds.low < 0) continue;
    NotePositive(ops::Expr::Of(ops::Polynomial(factor)));
  }
}

}  // namespace loadstone::graph
