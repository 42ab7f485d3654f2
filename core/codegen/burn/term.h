#ifndef LOADSTONE_CORE_CODEGEN_BURN_TERM_H_
#define LOADSTONE_CORE_CODEGEN_BURN_TERM_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/rust_text.h"
#include "core/codegen/burn/target.h"
#include "core/tensor/data_type.h"
#include "core/tensor/lazy_tensor.h"

namespace loadstone::burn {

inline constexpr int64_t kUnknownExtent = -1;
// A value of more axes is refused.
inline constexpr int kMaxRank = 64;

struct HeldWeight;

// A Rust expression, and the type of the ONNX value that it gives.
//
// It is a Burn tensor unless `on_host`, which means a native Rust value: a
// number for a scalar, and an array for a list. Burn has no rank 0, so a scalar
// tensor has the shape [1]. A sequence is a Vec of tensors, which `dtype` and
// `dims` describe.
struct Term {
  // A tensor type with no code yet and no extent known.
  static Term Of(DataType dtype, int rank);
  static Term SequenceOf(DataType dtype, int rank);

  int rank() const { return static_cast<int>(dims.size()); }
  // The rank of the Burn tensor.
  int burn_rank() const { return std::max(rank(), 1); }
  bool is_float() const { return IsFloat(dtype); }
  // Whether it is a tensor or a number of 16-bit floats.
  bool is_half() const { return IsHalf(dtype) && !is_sequence; }
  bool is_bool() const { return dtype == DATA_TYPE_BOOL; }
  bool is_static() const;
  // Whether it is known to have some element, and to have just one.
  bool is_filled() const;
  bool is_single() const;

  // `pattern`, with this as $0, as a tensor of this type and rank.
  template <typename... Arguments>
  Term Then(absl::string_view pattern, const Arguments&... arguments) const {
    return Of(dtype, rank()).Is(pattern, code, arguments...);
  }
  // This type with other code.
  template <typename... Arguments>
  Term Is(absl::string_view pattern, const Arguments&... arguments) const {
    return {Code(pattern, arguments...), dtype, dims, on_host, is_sequence};
  }
  // The same code, which gives another type or rank than was thought.
  Term Typed(DataType other) const { return {code, other, dims, on_host}; }
  Term Ranked(int other) const { return Of(dtype, other).Is("$0", code); }

  // The extent of an axis as a usize.
  std::string Extent(int axis) const;
  // The same plus `offset`, as an i64.
  std::string SignedExtent(int axis, int64_t offset = 0) const;

  std::string code;
  DataType dtype = DATA_TYPE_F32;
  std::vector<int64_t> dims;
  bool on_host = false;
  bool is_sequence = false;
  // Whether it is an empty sequence that has yet to learn its tensors' rank.
  bool is_unranked = false;
  // On the host, an expression for each element.
  std::vector<std::string> items;
  // Set if it just reads a weight that can be held in another type or form.
  // Cast() and Permute() then give such a field, and convert nothing when the
  // model runs.
  std::shared_ptr<const HeldWeight> weight;
  // The code that it rounds, if it is from Rounded().
  std::string unrounded;
};

struct HeldWeight {
  // The term's elements as they are stored, which may be in a narrower type.
  LazyTensor tensor;
  // A term for a tensor that was made from `tensor`, and has the given type
  // once it is loaded. Nothing if that cannot be held.
  std::function<std::optional<Term>(const LazyTensor&, DataType)> hold;
};

inline std::string Spell(const Term& term) { return term.code; }
// "Some(x)" or "None".
std::string Spell(const std::optional<Term>& term);

// Whether Burn has tensors of this type.
bool IsBurnType(DataType dtype);

// Whether an element of a host integer is a literal.
bool IsLiteral(absl::string_view item);

// "Tensor<B, 2, Int>", "Vec<Tensor<B, 2>>", "i64" or "[i64; 4]".
std::string RustType(const Term& term);
// "DType::F32"; not for bool.
std::string BurnDType(DataType dtype);
// Where and as what to make a tensor: "(device, DType::F32)".
std::string CreationOptions(DataType dtype);

// A host scalar, or a list, of these elements.
Term HostScalar(DataType dtype, std::string item);
Term HostList(DataType dtype, std::vector<std::string> items);

// `term`, but with the rank of the sequence `like` if it has none yet.
Term RankedLike(const Term& term, const Term& like);

// `term` as a function takes or gives it: a native number if it is a scalar.
Term AtInterface(const Term& term);

// `term` as a tensor, if it is not one.
Term OnDevice(const Term& term);
// The only element of `term` as a native number of `dtype`.
Term OnHost(const Term& term, DataType dtype);

// A tensor of `type` that is all `value`; `dims` is an array of usize.
Term Full(const Term& type, absl::string_view dims, absl::string_view value);

// A term for `tensor`, which was made from the weight of `x`, as `dtype`.
// Nothing if it could not be made or cannot be held.
std::optional<Term> HeldAs(const Term& x,
                           const absl::StatusOr<LazyTensor>& tensor,
                           DataType dtype);

// 16-bit floats as F32, in which they are computed.
Term Widen(const Term& x);
std::optional<Term> Widen(const std::optional<Term>& x);
// Undoes Widen() for a term that was of `dtype`. A cast of the result to wider
// floats skips the rounding.
Term Rounded(const Term& x, DataType dtype);

// These take and give tensors. `axes` are sorted and not negative.
Term Cast(const Term& x, DataType dtype);
// `x`, made safe to sum over `axes`; see compact() in helpers/math.rs.
Term ReadyToSum(const Term& x, const std::vector<int>& axes, Target target);
// `axes` are places in the result.
Term InsertAxes(const Term& x, const std::vector<int>& axes);
// Prepends axes up to `rank`.
Term Lift(const Term& x, int rank);
// Each of `axes` must have extent 1.
Term RemoveAxes(const Term& x, const std::vector<int>& axes);
// Axis i of the result is `axes[i]`, which need not be sorted.
Term Permute(const Term& x, const std::vector<int>& axes);
// Puts the one axis of `x` at `axis` of `rank`.
Term AlongAxis(const Term& x, int axis, int rank);
Term Concat(const std::vector<Term>& parts, int axis, Target target);

// The axes from `first` up to `end`.
std::vector<int> AxisRange(int first, int end);

}  // namespace loadstone::burn

#endif  // LOADSTONE_CORE_CODEGEN_BURN_TERM_H_
