#include "core/codegen/burn/term.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace loadstone::burn {

namespace {

// "B, 2, Int".
std::string TensorParameters(const Term& term) {
  const absl::string_view kind = term.is_float()  ? ""
                                 : term.is_bool() ? ", Bool"
                                                  : ", Int";
  return absl::StrCat("B, ", term.burn_rank(), kind);
}

// How to store the weight `x` so that loading makes it exactly `dtype`. Nothing
// where only the running model can convert it.
std::optional<DataType> StoredTypeFor(const Term& x, DataType dtype) {
  const DataType stored = x.weight->tensor.dtype();
  const bool widens = BitWidth(dtype) > BitWidth(stored);
  if (x.is_float()) {
    if (!IsFloat(dtype)) return std::nullopt;
    return widens ? stored : dtype;
  }
  // Every precision that weights can be stored in holds a byte exactly.
  if (IsFloat(dtype)) {
    return BitWidth(stored) <= 8 ? std::optional(DATA_TYPE_F16) : std::nullopt;
  }
  return widens && KindOf(dtype) == TypeKind::kSigned ? std::optional(dtype)
                                                      : std::nullopt;
}

// `result`, which has the elements of `x` in another shape, with its weight.
Term WithWeightOf(const Term& x, Term result) {
  if (!x.weight) return result;
  const absl::StatusOr<LazyTensor> tensor =
      x.weight->tensor.Reshape(result.dims);
  result.weight =
      tensor.ok()
          ? std::make_shared<HeldWeight>(HeldWeight{*tensor, x.weight->hold})
          : nullptr;
  return result;
}

// A native 16-bit float is an f32 already, so only its label changes.
Term Relabeled(Term number, DataType dtype) {
  number.dtype = dtype;
  return number;
}

}  // namespace

Term Term::Of(DataType dtype, int rank) {
  return {"", dtype, std::vector<int64_t>(std::max(rank, 0), kUnknownExtent)};
}

Term Term::SequenceOf(DataType dtype, int rank) {
  Term term = Of(dtype, rank);
  term.is_sequence = true;
  return term;
}

bool Term::is_static() const {
  return !absl::c_linear_search(dims, kUnknownExtent);
}

bool Term::is_filled() const {
  return absl::c_all_of(dims, [](int64_t extent) { return extent > 0; });
}

bool Term::is_single() const {
  return absl::c_all_of(dims, [](int64_t extent) { return extent == 1; });
}

std::string Term::Extent(int axis) const {
  return dims[axis] >= 0 ? Spell(dims[axis])
                         : Code("$0.dims()[$1]", code, axis);
}

std::string Term::SignedExtent(int axis, int64_t offset) const {
  if (dims[axis] >= 0) return IntLiteral(dims[axis] + offset);
  if (offset == 0) return Code("$0 as i64", Extent(axis));
  return Code("$0 as i64 $1 $2", Extent(axis), offset < 0 ? "-" : "+",
              offset < 0 ? -offset : offset);
}

std::string Spell(const std::optional<Term>& term) {
  return term ? Code("Some($0)", *term) : "None";
}

bool IsBurnType(DataType dtype) {
  return dtype == DATA_TYPE_BOOL || (IsFloat(dtype) && BitWidth(dtype) >= 16) ||
         (IsInteger(dtype) && BitWidth(dtype) >= 8);
}

bool IsLiteral(absl::string_view item) {
  absl::ConsumeSuffix(&item, "i64");
  int64_t number = 0;
  return absl::SimpleAtoi(item, &number) || item == "i64::MAX" ||
         item == "i64::MIN";
}

std::string RustType(const Term& term) {
  if (term.is_sequence) return Code("Vec<Tensor<$0>>", TensorParameters(term));
  if (!term.on_host) return Code("Tensor<$0>", TensorParameters(term));
  if (term.rank() == 0) return NativeType(term.dtype);
  return Code("[$0; $1]", NativeType(term.dtype), term.dims[0]);
}

std::string BurnDType(DataType dtype) {
  return absl::StrCat("DType::", DataTypeName(dtype));
}

std::string CreationOptions(DataType dtype) {
  return dtype == DATA_TYPE_BOOL ? "device"
                                 : Code("(device, $0)", BurnDType(dtype));
}

Term HostScalar(DataType dtype, std::string item) {
  return {.code = item, .dtype = dtype, .on_host = true, .items = {item}};
}

Term HostList(DataType dtype, std::vector<std::string> items) {
  const auto length = static_cast<int64_t>(items.size());
  return {.code = Spell(items),
          .dtype = dtype,
          .dims = {length},
          .on_host = true,
          .items = std::move(items)};
}

Term RankedLike(const Term& term, const Term& like) {
  if (!term.is_unranked || !like.is_sequence || like.is_unranked) return term;
  const Term type = Term::SequenceOf(term.dtype, like.rank());
  return type.Is("Vec::<Tensor<$0>>::new()", TensorParameters(type));
}

Term AtInterface(const Term& term) {
  return term.rank() == 0 && !term.is_sequence ? OnHost(term, term.dtype)
                                               : OnDevice(term);
}

Term OnDevice(const Term& term) {
  if (!term.on_host) return term;
  const Term type = {"", term.dtype, term.dims};
  if (!term.is_filled()) return Full(type, Spell(term.dims), "0");
  // Flex fills through an i64, which cannot hold every u64.
  if (term.is_single() && term.dtype != DATA_TYPE_U64) {
    return Full(type, Spell(std::vector<int>(term.burn_rank(), 1)),
                term.items[0]);
  }
  const Term list = Term::Of(term.dtype, 1);
  const std::string code =
      Code("Tensor::<$0>::from_data($1, $2)", TensorParameters(list),
           term.is_single() ? Spell(term.items) : term.code,
           CreationOptions(term.dtype));
  return type.Is(term.rank() > 1 ? "$0.unsqueeze::<$1>()" : "$0", code,
                 term.rank());
}

Term OnHost(const Term& term, DataType dtype) {
  const std::string type = NativeType(dtype);
  if (term.on_host && term.items.size() == 1) {
    const bool same = NativeType(term.dtype) == type;
    return HostScalar(dtype,
                      Code(same ? "$0" : "$0 as $1", term.items[0], type));
  }
  return HostScalar(
      dtype, Code("ops::scalar::<$0>($1.into_data())", type, OnDevice(term)));
}

Term Full(const Term& type, absl::string_view dims, absl::string_view value) {
  return type.Is("Tensor::<$0>::full($1, $2, $3)", TensorParameters(type), dims,
                 value, CreationOptions(type.dtype));
}

std::optional<Term> HeldAs(const Term& x,
                           const absl::StatusOr<LazyTensor>& tensor,
                           DataType dtype) {
  return tensor.ok() ? x.weight->hold(*tensor, dtype) : std::nullopt;
}

Term Cast(const Term& x, DataType dtype) {
  if (x.dtype == dtype) return x;
  if (!x.unrounded.empty() && IsFloat(dtype) && BitWidth(dtype) >= 32) {
    return Cast({x.unrounded, DATA_TYPE_F32, x.dims}, dtype);
  }
  if (const auto stored = x.weight ? StoredTypeFor(x, dtype) : std::nullopt) {
    const LazyTensor& tensor = x.weight->tensor;
    const std::optional<Term> held = HeldAs(
        x, *stored == tensor.dtype() ? tensor : tensor.Cast(*stored), dtype);
    if (held) return *held;
  }
  const Term type = x.Typed(dtype);
  if (type.is_bool()) return type.Is("$0.not_equal_elem(0)", x);
  const bool same_kind = !x.is_bool() && x.is_float() == type.is_float();
  const absl::string_view family = same_kind         ? ""
                                   : type.is_float() ? "Float"
                                                     : "Int";
  return type.Is("$0.cast($1$2)", x, family, BurnDType(dtype));
}

Term Rounded(const Term& x, DataType dtype) {
  if (x.dtype == dtype) return x;
  if (x.on_host) return Relabeled(x, dtype);
  Term result = Cast(x, dtype);
  result.unrounded = x.code;
  return result;
}

Term Widen(const Term& x) {
  if (!x.is_half()) return x;
  return x.on_host ? Relabeled(x, DATA_TYPE_F32) : Cast(x, DATA_TYPE_F32);
}

std::optional<Term> Widen(const std::optional<Term>& x) {
  return x ? Widen(*x) : x;
}

Term ReadyToSum(const Term& x, const std::vector<int>& axes, Target target) {
  if (target != Target::kBurn021) return x;
  // In other cases Flex makes its own copy.
  const bool at_risk = x.dtype == DATA_TYPE_F32 && x.rank() <= 3 &&
                       !axes.empty() && axes[0] == x.rank() - 2;
  return at_risk ? x.Is("ops::compact($0)", x) : x;
}

Term InsertAxes(const Term& x, const std::vector<int>& axes) {
  Term result = x;
  for (const int axis : axes) result.dims.insert(result.dims.begin() + axis, 1);
  const int rank = result.rank();
  if (result.burn_rank() == x.burn_rank()) return WithWeightOf(x, result);
  if (!x.is_filled()) {
    return result.Is("$0.insert_axes::<$1>(&$2)", x, rank, axes);
  }
  if (axes.back() + 1 == axes.size()) {
    return WithWeightOf(x, result.Is("$0.unsqueeze::<$1>()", x, rank));
  }
  return WithWeightOf(x,
                      result.Is("$0.unsqueeze_dims::<$1>(&$2)", x, rank, axes));
}

Term Lift(const Term& x, int rank) {
  return InsertAxes(x, AxisRange(0, rank - x.rank()));
}

Term RemoveAxes(const Term& x, const std::vector<int>& axes) {
  Term result = x;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    result.dims.erase(result.dims.begin() + *axis);
  }
  if (result.burn_rank() == x.burn_rank()) return WithWeightOf(x, result);
  if (result.rank() == 0) return result.Is("$0.reshape([1])", x);
  return result.Is("$0.squeeze_dims::<$1>(&$2)", x, result.rank(), axes);
}

Term Permute(const Term& x, const std::vector<int>& axes) {
  Term result = x;
  std::vector<int> moved;
  for (int i = 0; i < x.rank(); ++i) {
    result.dims[i] = x.dims[axes[i]];
    if (axes[i] != i) moved.push_back(i);
  }
  if (moved.empty()) return x;
  if (x.weight) {
    const std::optional<Term> held =
        HeldAs(x, x.weight->tensor.Permute(axes), x.dtype);
    if (held) return *held;
  }
  if (moved.size() > 2) return result.Is("$0.permute($1)", x, axes);
  return result.Is("$0.swap_dims($1, $2)", x, moved[0], moved[1]);
}

Term AlongAxis(const Term& x, int axis, int rank) {
  std::vector<int> others = AxisRange(0, rank);
  others.erase(others.begin() + axis);
  return InsertAxes(x, others);
}

Term Concat(const std::vector<Term>& parts, int axis, Target target) {
  if (parts.size() == 1) return parts[0];
  std::vector<std::string> codes;
  // Burn 0.21 gives a result with nothing along `axis` the default type.
  bool keeps_type = target != Target::kBurn021 || parts[0].is_bool() ||
                    parts[0].dtype == DATA_TYPE_F32;
  for (const Term& part : parts) {
    codes.push_back(part.code);
    keeps_type |= part.dims[axis] > 0;
  }
  const Term joined = Term::Of(parts[0].dtype, parts[0].rank())
                          .Is("Tensor::cat(vec!$0, $1)", codes, axis);
  return keeps_type ? joined
                    : joined.Then("$0.cast($1)", BurnDType(joined.dtype));
}

std::vector<int> AxisRange(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace loadstone::burn
