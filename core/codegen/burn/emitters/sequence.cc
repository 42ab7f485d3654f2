// A sequence is a Vec, so its tensors must have one rank.

#include <optional>
#include <string>
#include <vector>

#include "core/codegen/burn/emitters/operators.h"

namespace loadstone::burn {

namespace {

constexpr char kMixedRanks[] =
    "its tensors differ in rank or type, and Rust needs one";

// Input 0, of an operator that needs a tensor in it.
Term FilledSequence(Emitter& e) {
  Term sequence = e.Sequence(0);
  if (sequence.is_unranked) e.Refuse("its sequence is always empty");
  return sequence;
}

void SequenceEmpty(Emitter& e) {
  const DataType dtype =
      e.Has("dtype") ? graph::FromOnnxType(e.Int("dtype")) : DATA_TYPE_F32;
  REQUIRE(e, IsBurnType(dtype), "Burn has no type ", DataTypeName(dtype));
  Term empty = Term::SequenceOf(dtype, 0).Is("Vec::new()");
  empty.is_unranked = true;
  e.Output(empty);
}

void SequenceConstruct(Emitter& e) {
  const Term first = e.Tensor(0);
  std::vector<std::string> items;
  for (int i = 0; i < e.input_count(); ++i) {
    const Term item = e.Tensor(i);
    REQUIRE(e, item.dtype == first.dtype && item.rank() == first.rank(),
            kMixedRanks);
    items.push_back(item.code);
  }
  e.Output(Term::SequenceOf(first.dtype, first.rank()).Is("vec!$0", items));
}

void SequenceInsert(Emitter& e) {
  const Term given = e.Sequence(0);
  const Term item = e.Tensor(1);
  const Term type = Term::SequenceOf(item.dtype, item.rank());
  const Term sequence = RankedLike(given, type);
  std::optional<Term> place;
  if (e.Has(2)) place = e.Number(2, DATA_TYPE_I64);
  REQUIRE(e, sequence.dtype == item.dtype && sequence.rank() == item.rank(),
          kMixedRanks);
  e.Output(type.Is("ops::sequence_insert($0, $1, $2)", sequence, item, place));
}

void SequenceErase(Emitter& e) {
  const Term sequence = FilledSequence(e);
  e.Output(sequence.Is("ops::sequence_erase($0, $1)", sequence,
                       e.Has(1) ? e.Number(1, DATA_TYPE_I64).code : "-1"));
}

void SequenceAt(Emitter& e) {
  const Term sequence = FilledSequence(e);
  e.Output(
      sequence.Then("ops::sequence_at(&$0, $1)", e.Number(1, DATA_TYPE_I64)));
}

void SequenceLength(Emitter& e) {
  const Term sequence = e.Sequence(0);
  e.Output(HostScalar(DATA_TYPE_I64,
                      sequence.is_unranked
                          ? "0"
                          : Code("ops::sequence_length(&$0)", sequence)));
}

void ConcatFromSequence(Emitter& e) {
  const Term sequence = FilledSequence(e);
  const int rank = sequence.rank() + e.Flag("new_axis");
  const int axis = e.Axis(e.Int("axis"), rank);
  // Scalars have their one axis already.
  e.Output(Term::Of(sequence.dtype, rank)
               .Is(rank == sequence.burn_rank()
                       ? "ops::sequence_concat($0, $1)"
                       : "ops::sequence_stack::<B, $2, $3, _>($0, $1)",
                   sequence, axis, sequence.rank(), rank));
}

void SplitToSequence(Emitter& e) {
  const Term x = e.Tensor(0);
  const int axis = e.Axis(e.Int("axis"), x.rank());
  const bool keeps_axis = e.Flag("keepdims");
  const Term type = Term::SequenceOf(x.dtype, x.rank());
  if (!e.Has(1)) {
    const Term items =
        Term::SequenceOf(x.dtype, x.rank() - (keeps_axis ? 0 : 1));
    return e.Output(
        items.Is(items.burn_rank() == x.rank()
                     ? "ops::sequence_chunks($0, $1, 1)"
                     : "ops::sequence_unstack::<B, $2, $3, _>($0, $1)",
                 x, axis, x.rank(), items.rank()));
  }
  const Term sizes = e.Tensor(1, kInt);
  REQUIRE(e, sizes.rank() <= 1, "its sizes must be a scalar or a list");
  if (sizes.rank() == 1) {
    return e.Output(
        type.Is("ops::sequence_split($0, $1, ops::elements($2.into_data()))", x,
                axis, sizes));
  }
  REQUIRE(e, keeps_axis,
          "runtimes disagree on keepdims=0 with a scalar size; leave the size "
          "out, or set keepdims=1");
  e.Output(type.Is("ops::sequence_chunks($0, $1, $2)", x, axis,
                   e.Number(1, DATA_TYPE_I64)));
}

}  // namespace

std::vector<Operator> SequenceOperators() {
  return {
      {"ConcatFromSequence", ConcatFromSequence},
      {"SequenceAt", SequenceAt},
      {"SequenceConstruct", SequenceConstruct},
      {"SequenceEmpty", SequenceEmpty},
      {"SequenceErase", SequenceErase},
      {"SequenceInsert", SequenceInsert},
      {"SequenceLength", SequenceLength},
      {"SplitToSequence", SplitToSequence},
  };
}

}  // namespace loadstone::burn
