#include "core/codegen/burn/emitters/host_values.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace loadstone::burn {

namespace {

constexpr size_t kMaxHostList = 64;

using Inputs = absl::Span<const Term>;

// rustc rejects arithmetic that it can see will overflow or divide by zero, and
// warns of comparisons with a type's limits.
bool MayUpsetRustc(absl::string_view op, absl::string_view a,
                   absl::string_view b) {
  return (IsLiteral(a) && IsLiteral(b)) || (op == "Div" && b == "0") ||
         absl::StartsWith(a, "i64::") || absl::StartsWith(b, "i64::");
}

// The result where it needs no arithmetic, which clippy would point out.
std::optional<std::string> Shortcut(absl::string_view op, const std::string& a,
                                    const std::string& b) {
  const bool scales = op == "Mul" || op == "Div";
  if ((op == "Add" || op == "Sub") && b == "0") return a;
  if (scales && b == "1") return a;
  if ((op == "Add" && a == "0") || (op == "Mul" && a == "1")) return b;
  if (scales && (a == "0" || b == "0")) return "0";
  if (op == "Mul" && (a == "-1" || b == "-1")) return "-" + (a == "-1" ? b : a);
  if (a != b) return std::nullopt;
  if (op == "Sub") return "0";
  if (op == "Div") return "1";
  if (op == "Equal") return "true";
  if (op == "Less" || op == "Greater") return "false";
  return std::nullopt;
}

std::optional<Term> Elementwise(Emitter& e, Inputs inputs) {
  static const auto* const patterns =
      new std::map<absl::string_view, absl::string_view>{
          {"Add", "$0 + $1"},          {"Sub", "$0 - $1"},
          {"Mul", "$0 * $1"},          {"Div", "$0 / $1"},
          {"Max", "i64::max($0, $1)"}, {"Min", "i64::min($0, $1)"},
          {"Equal", "$0 == $1"},       {"Less", "$0 < $1"},
          {"Greater", "$0 > $1"}};
  const auto pattern = patterns->find(e.op());
  if (pattern == patterns->end() || inputs.size() != 2) {
    return std::nullopt;
  }
  const std::vector<std::string>& a = inputs[0].items;
  const std::vector<std::string>& b = inputs[1].items;
  if (a.size() != b.size() && a.size() != 1 && b.size() != 1)
    return std::nullopt;
  std::vector<std::string> items(a.size() == 1 ? b.size() : a.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string& left = a[i % a.size()];
    const std::string& right = b[i % b.size()];
    if (MayUpsetRustc(e.op(), left, right)) return std::nullopt;
    items[i] = Code(pattern->second, left, right);
    if (e.target() == Target::kBurn021) continue;
    items[i] = Shortcut(e.op(), left, right).value_or(items[i]);
  }
  const bool compares =
      e.op() == "Equal" || e.op() == "Less" || e.op() == "Greater";
  const DataType dtype = compares ? DATA_TYPE_BOOL : DATA_TYPE_I64;
  if (inputs[0].rank() + inputs[1].rank() == 0)
    return HostScalar(dtype, items[0]);
  return HostList(dtype, std::move(items));
}

std::optional<Term> HostGather(Emitter& e, Inputs inputs) {
  const Elements* indices = e.Known(1);
  const int64_t axis = e.Int("axis");
  if (inputs[0].rank() != 1 || !indices || (axis != 0 && axis != -1)) {
    return std::nullopt;
  }
  const int64_t length = inputs[0].dims[0];
  std::vector<std::string> items;
  for (const int64_t index : indices->ints) {
    if (index < -length || index >= length) return std::nullopt;
    items.push_back(inputs[0].items[index < 0 ? index + length : index]);
  }
  if (inputs[1].rank() == 0) return HostScalar(DATA_TYPE_I64, items[0]);
  return HostList(DATA_TYPE_I64, std::move(items));
}

// Whether an optional input is absent or the one constant `wanted`.
bool IsAbsentOr(Emitter& e, int input, int64_t wanted) {
  const Elements* known = e.Known(input);
  return !e.Has(input) || (known && known->ints == std::vector{wanted});
}

bool NamesFirstAxis(Emitter& e, int input) {
  return IsAbsentOr(e, input, 0) || IsAbsentOr(e, input, -1);
}

std::optional<Term> HostSlice(Emitter& e, const Term& list) {
  const Elements* starts = e.Known(1);
  const Elements* ends = e.Known(2);
  if (list.rank() != 1 || !starts || starts->ints.size() != 1 || !ends ||
      ends->ints.size() != 1 || !NamesFirstAxis(e, 3) || !IsAbsentOr(e, 4, 1)) {
    return std::nullopt;
  }
  return SliceOfList(list, starts->ints[0], ends->ints[0]);
}

std::optional<Term> HostConcat(Emitter& e, Inputs inputs) {
  const int64_t axis = e.Int("axis");
  std::vector<std::string> items;
  for (const Term& input : inputs) {
    if (input.rank() != 1 || items.size() > kMaxHostList ||
        input.items.size() > 2 * kMaxHostList) {
      return std::nullopt;
    }
    items.insert(items.end(), input.items.begin(), input.items.end());
  }
  if (axis != 0 && axis != -1) return std::nullopt;
  return HostList(DATA_TYPE_I64, std::move(items));
}

std::optional<Term> Compute(Emitter& e, Inputs inputs) {
  const absl::string_view op = e.op();
  const Term& x = inputs[0];
  if (op == "Gather") return HostGather(e, inputs);
  if (op == "Slice") return HostSlice(e, x);
  if (op == "Concat") return HostConcat(e, inputs);
  if (op == "Unsqueeze" && x.rank() == 0 && NamesFirstAxis(e, 1)) {
    return HostList(x.dtype, x.items);
  }
  if (op == "Squeeze" && x.rank() == 1 && x.is_single() &&
      NamesFirstAxis(e, 1)) {
    return HostScalar(x.dtype, x.items[0]);
  }
  if (op == "Reshape" &&
      (IsAbsentOr(e, 1, -1) ||
       (x.is_filled() && IsAbsentOr(e, 1, x.items.size())))) {
    e.Accept("allowzero");
    return HostList(x.dtype, x.items);
  }
  return Elementwise(e, inputs);
}

}  // namespace

Term SliceOfList(const Term& list, int64_t start, int64_t end) {
  const int64_t length = list.dims[0];
  const auto clamp = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + length : bound, 0, length);
  };
  return HostList(list.dtype,
                  {list.items.begin() + clamp(start),
                   list.items.begin() + std::max(clamp(start), clamp(end))});
}

bool EmitOnHost(Emitter& e) {
  std::vector<Term> inputs;
  for (const graph::ValueId value : e.node().inputs) {
    if (value == graph::kAbsent && e.op() == "Slice") continue;
    std::optional<Term> term = e.translator().TermOf(value);
    if (!term || !term->on_host || term->dtype != DATA_TYPE_I64 ||
        term->rank() > 1) {
      return false;
    }
    inputs.push_back(*std::move(term));
  }
  const std::optional<Term> result =
      inputs.empty() ? std::nullopt : Compute(e, inputs);
  if (!result) return false;
  for (int i = 0; i < e.input_count(); ++i) e.Accept(i);
  e.Output(*result);
  return true;
}

}  // namespace loadstone::burn
