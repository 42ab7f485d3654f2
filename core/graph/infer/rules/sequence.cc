#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/graph/infer/rules/fold.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

using Kind = Type::Kind;
using Items = std::vector<FactPtr>;

// The longest sequence whose items are told apart.
constexpr int64_t kMaxItems = 64;

Fact TensorInput(Site& site, size_t i) {
  if (site.input(i).is_container()) site.Fail("input ", i, " must be a tensor");
  return Fact::Tensor(site.dtype(i), site.input(i).dims);
}

// Input 0, which must be a sequence.
Fact SequenceInput(Site& site) {
  const Fact& input = site.input(0);
  if (input.kind == Kind::kSequence) return input;
  if (input.kind != Kind::kUnknown) site.Fail("input 0 must be a sequence");
  return Fact::Sequence(Fact::Tensor(DATA_TYPE_UNSPECIFIED));
}

bool KnowsItems(const Fact& sequence) {
  return sequence.count.Is(std::ssize(sequence.items));
}

// `items` is not empty.
Fact SequenceOf(Items items) {
  Fact element = *items.front();
  for (const FactPtr& item : items) element = Join(element, *item);
  Fact sequence = Fact::Sequence(element, std::ssize(items));
  if (std::ssize(items) <= kMaxItems) sequence.items = std::move(items);
  return sequence;
}

// The place that input `i` names among the known items, or `fallback` if it is
// absent. `past_end` admits the place after the last item.
std::optional<int64_t> Position(Site& site, size_t i, const Fact& sequence,
                                int64_t fallback, bool past_end) {
  if (!KnowsItems(sequence)) return std::nullopt;
  const int64_t count = std::ssize(sequence.items);
  const std::optional<int64_t> given =
      site.Has(i) ? site.Integer(i).number() : fallback;
  if (!given) return std::nullopt;
  if (*given < -count || *given >= count + (past_end ? 1 : 0)) {
    site.Fail("position ", *given, " is out of range for a sequence of ", count,
              " tensors");
    return std::nullopt;
  }
  return *given < 0 ? *given + count : *given;
}

void SequenceEmpty(Site& site) {
  site.output() = Fact::Sequence(
      Fact::Tensor(site.TypeAttribute("dtype", DATA_TYPE_F32)), 0);
}

void SequenceConstruct(Site& site) {
  site.SharedType(0, site.input_count());
  Items items;
  for (size_t i = 0; i < site.input_count(); ++i) {
    items.push_back(std::make_shared<const Fact>(TensorInput(site, i)));
  }
  if (items.empty()) return site.Fail("it has no inputs");
  site.output() = SequenceOf(std::move(items));
}

void SequenceInsert(Site& site) {
  Fact sequence = SequenceInput(site);
  const Fact item = TensorInput(site, 1);
  if (const auto place =
          Position(site, 2, sequence, std::ssize(sequence.items), true)) {
    sequence.items.insert(sequence.items.begin() + *place,
                          std::make_shared<const Fact>(item));
    site.output() = SequenceOf(std::move(sequence.items));
    return;
  }
  site.output() = Fact::Sequence(
      sequence.count.Is(0) ? item : Join(*sequence.element, item),
      sequence.count + 1);
}

void SequenceErase(Site& site) {
  Fact sequence = SequenceInput(site);
  site.output() = Fact::Sequence(*sequence.element, sequence.count - 1);
  const auto place = Position(site, 1, sequence, -1, false);
  if (place && sequence.items.size() > 1) {
    sequence.items.erase(sequence.items.begin() + *place);
    site.output() = SequenceOf(std::move(sequence.items));
  }
}

void SequenceAt(Site& site) {
  const Fact sequence = SequenceInput(site);
  const auto place = Position(site, 1, sequence, -1, false);
  site.output() = place ? *sequence.items[*place] : *sequence.element;
}

void SequenceLength(Site& site) {
  const Fact sequence = SequenceInput(site);
  site.output() = Fact::Tensor(DATA_TYPE_I64, Extents());
  FoldEach(site, [&](int64_t) { return Element{sequence.count}; });
}

void ConcatFromSequence(Site& site) {
  const Fact sequence = SequenceInput(site);
  Fact& output = site.output();
  output = Fact::Tensor(sequence.element->dtype, sequence.element->dims);
  if (!output.dims) return;
  Extents& dims = *output.dims;
  const bool stacks = site.Flag("new_axis");
  const auto axis =
      site.Axis(site.node().Int("axis"), dims.size() + (stacks ? 1 : 0));
  if (!axis) return;
  if (stacks) {
    dims.insert(dims.begin() + *axis, sequence.count);
  } else if (KnowsItems(sequence)) {
    dims[*axis] = 0;
    for (const FactPtr& item : sequence.items) {
      dims[*axis] = dims[*axis] + (*item->dims)[*axis];
    }
  } else {
    dims[*axis] = dims[*axis] * sequence.count;
  }
}

// `whole` cut along `axis` into parts of the given sizes.
Fact Parts(const Fact& whole, size_t axis, const Extents& sizes) {
  if (sizes.empty()) return Fact::Sequence(Fact::Tensor(whole.dtype), 0);
  Items items;
  Fact part = whole;
  Expr common = sizes.front();
  for (const Expr& size : sizes) {
    if (!size.SameAs(common)) common = {};
    if (std::ssize(sizes) > kMaxItems) continue;
    // Parts of one size share their fact, which is large at a high rank.
    const bool repeats = !items.empty() && size.SameAs((*part.dims)[axis]);
    (*part.dims)[axis] = size;
    items.push_back(repeats ? items.back()
                            : std::make_shared<const Fact>(part));
  }
  (*part.dims)[axis] = common;
  Fact sequence = Fact::Sequence(part, std::ssize(sizes));
  sequence.items = std::move(items);
  return sequence;
}

// `whole` cut along `axis` into parts of `size`, and a shorter rest.
Fact Chunks(Fact whole, size_t axis, const Expr& size) {
  const Expr extent = (*whole.dims)[axis];
  const Expr count = CeilDivide(extent, size);
  if (count.number() && count.low() > 0 && count.low() <= kMaxItems) {
    Extents sizes(count.low(), size);
    sizes.back() = extent - size * (count - 1);
    return Parts(whole, axis, sizes);
  }
  (*whole.dims)[axis] = (count * size).SameAs(extent) ? size : Expr();
  return Fact::Sequence(whole, count);
}

void SplitToSequence(Site& site) {
  Fact whole = TensorInput(site, 0);
  site.output() = Fact::Sequence(whole);
  if (!whole.dims) return;
  const auto axis = site.Axis(site.node().Int("axis"), whole.dims->size());
  if (!axis) return;
  const bool keeps_axis = site.Flag("keepdims", true);
  if (!site.Has(1) && !keeps_axis) {
    const Expr count = (*whole.dims)[*axis];
    whole.dims->erase(whole.dims->begin() + *axis);
    site.output() = Fact::Sequence(whole, count);
    return;
  }
  const std::optional<Extents> sizes =
      site.Has(1) ? site.Integers(1) : Extents(1, 1);
  if (!sizes) {
    (*whole.dims)[*axis] = {};
    site.output() = Fact::Sequence(whole);
    return;
  }
  const bool chunks = !site.Has(1) || site.dims(1)->empty();
  for (const Expr& size : *sizes) {
    if (size.high() < (chunks ? 1 : 0)) {
      return site.Fail("it cannot make parts of size ", size.high());
    }
  }
  // ONNX Runtime drops the axis here, against the specification.
  if (chunks && !keeps_axis) {
    site.output() = Fact::Sequence(Fact::Tensor(whole.dtype));
    return;
  }
  site.output() = chunks ? Chunks(whole, *axis, sizes->front())
                         : Parts(whole, *axis, *sizes);
}

void Optional(Site& site) {
  const auto* type = site.node().Find<Type>("type");
  if (site.input(0).kind == Kind::kOptional) {
    site.Fail("its input is optional already");
  } else if (site.Has(0)) {
    site.output() = Fact::Optional(site.input(0), 1);
  } else if (type != nullptr) {
    site.output() = Fact::Optional(Fact::Of(*type), 0);
  } else {
    site.Fail("it needs an input or the attribute 'type'");
  }
}

void OptionalGetElement(Site& site) {
  const Fact& input = site.input(0);
  site.output() =
      input.kind == Kind::kOptional ? *input.element : input.WithoutContents();
}

void OptionalHasElement(Site& site) {
  const Fact& input = site.input(0);
  Expr present = site.Has(0) ? 1 : 0;
  if (site.Has(0) &&
      (input.kind == Kind::kOptional || input.kind == Kind::kUnknown)) {
    present = input.count;
  }
  site.output() = Fact::Tensor(DATA_TYPE_BOOL, Extents());
  FoldEach(site, [&](int64_t) { return Element{present}; });
}

}  // namespace

Rules SequenceRules() {
  Rules rules = {
      {"ConcatFromSequence", ConcatFromSequence},
      {"Optional", Optional},
      {"OptionalGetElement", OptionalGetElement},
      {"OptionalHasElement", OptionalHasElement},
      {"SequenceAt", SequenceAt},
      {"SequenceConstruct", SequenceConstruct},
      {"SequenceEmpty", SequenceEmpty},
      {"SequenceErase", SequenceErase},
      {"SequenceInsert", SequenceInsert},
      {"SequenceLength", SequenceLength},
      {"SplitToSequence", SplitToSequence},
  };
  for (Rule& rule : rules) rule.takes_containers = true;
  return rules;
}

}  // namespace loadstone::graph::ops
