#include "core/graph/infer/rules/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

namespace loadstone::graph::ops::arithmetic {
namespace {

Element Real(double value) { return {.real = value}; }

Element Truth(std::optional<bool> truth) {
  return truth ? Element{*truth ? 1 : 0} : Element{};
}

bool AreReal(const Element& a, const Element& b) { return a.real && b.real; }

// Runtimes differ on the least of a NaN and a number, and of 0 and -0.
bool AreOrdered(double a, double b) {
  return a < b || b < a || (a == b && std::signbit(a) == std::signbit(b));
}

}  // namespace

Element Add(const Element& a, const Element& b) {
  if (AreReal(a, b)) return Real(*a.real + *b.real);
  return {a.integer + b.integer};
}

Element Subtract(const Element& a, const Element& b) {
  if (AreReal(a, b)) return Real(*a.real - *b.real);
  return {a.integer - b.integer};
}

Element Multiply(const Element& a, const Element& b) {
  if (AreReal(a, b)) return Real(*a.real * *b.real);
  return {a.integer * b.integer};
}

Element Divide(const Element& a, const Element& b) {
  if (AreReal(a, b)) return Real(*a.real / *b.real);
  return {TruncDivide(a.integer, b.integer)};
}

Element Modulo(const Element& a, const Element& b) {
  if (b.integer.Is(0)) return {};
  return {a.integer - FloorDivide(a.integer, b.integer) * b.integer};
}

Element Remainder(const Element& a, const Element& b) {
  // ONNX Runtime computes it in doubles.
  constexpr int64_t kExact = int64_t{1} << 53;
  const auto inexact = [](const Expr& x) {
    return x.low() > kExact || x.high() < -kExact;
  };
  if (inexact(a.integer) || inexact(b.integer) || b.integer.Is(0)) return {};
  return {a.integer - TruncDivide(a.integer, b.integer) * b.integer};
}

Element Least(const Element& a, const Element& b) {
  if (!AreReal(a, b)) return {Min(a.integer, b.integer)};
  if (!AreOrdered(*a.real, *b.real)) return {};
  return Real(std::min(*a.real, *b.real));
}

Element Greatest(const Element& a, const Element& b) {
  if (!AreReal(a, b)) return {Max(a.integer, b.integer)};
  if (!AreOrdered(*a.real, *b.real)) return {};
  return Real(std::max(*a.real, *b.real));
}

Element Equal(const Element& a, const Element& b) {
  if (AreReal(a, b)) return Truth(*a.real == *b.real);
  return Truth(IsEqual(a.integer, b.integer));
}

Element Less(const Element& a, const Element& b) {
  if (AreReal(a, b)) return Truth(*a.real < *b.real);
  return Truth(IsLess(a.integer, b.integer));
}

Element Greater(const Element& a, const Element& b) { return Less(b, a); }

Element LessOrEqual(const Element& a, const Element& b) {
  if (AreReal(a, b)) return Truth(*a.real <= *b.real);
  return Not(Less(b, a));
}

Element GreaterOrEqual(const Element& a, const Element& b) {
  return LessOrEqual(b, a);
}

Element And(const Element& a, const Element& b) { return Multiply(a, b); }

Element Or(const Element& a, const Element& b) {
  return Not(And(Not(a), Not(b)));
}

Element Xor(const Element& a, const Element& b) { return Not(Equal(a, b)); }

Element Not(const Element& a) { return Truth(IsEqual(a.integer, 0)); }

Element Negate(const Element& a) {
  return a.real ? Real(-*a.real) : Element{0 - a.integer};
}

Element Absolute(const Element& a) {
  return a.real ? Real(std::fabs(*a.real)) : Greatest(a, Negate(a));
}

Element Rectify(const Element& a) {
  return Greatest(a, a.real ? Real(0) : Element{0});
}

Element Floor(const Element& a) {
  return a.real ? Real(std::floor(*a.real)) : Element{};
}

Element Ceil(const Element& a) {
  return a.real ? Real(std::ceil(*a.real)) : Element{};
}

Element SquareRoot(const Element& a) {
  return a.real ? Real(std::sqrt(*a.real)) : Element{};
}

Element Reciprocal(const Element& a) {
  return a.real ? Real(1 / *a.real) : Element{};
}

Element Select(const Element& condition, const Element& a, const Element& b) {
  if (!condition.integer.number()) {
    return a.integer.SameAs(b.integer) ? a : Element{};
  }
  const Element& chosen = condition.integer.Is(0) ? b : a;
  // ONNX Runtime's Where can turn -0 into 0.
  return chosen.real == 0.0 && std::signbit(*chosen.real) ? Element{} : chosen;
}

Element Convert(const Element& a, DataType dtype) {
  if (dtype == DATA_TYPE_BOOL) {
    return a.real ? Truth(*a.real != 0) : Not(Not(a));
  }
  if (IsFloat(dtype)) {
    const std::optional<int64_t> number = a.integer.number();
    if (number && dtype == DATA_TYPE_F64) {
      return Real(static_cast<double>(*number));
    }
    const Element real = number ? Real(static_cast<float>(*number)) : a;
    // Runtimes reach 16 bits from 64 with one rounding or with two.
    const bool rounds_twice = BitWidth(dtype) == 16 && a.real &&
                              static_cast<float>(*a.real) != *a.real;
    return rounds_twice ? Element{} : real;
  }
  if (!a.real) return a;
  constexpr double kTwoTo63 = 0x1p63;
  if (!(std::fabs(*a.real) < kTwoTo63)) return {};
  return {static_cast<int64_t>(*a.real)};
}

}  // namespace loadstone::graph::ops::arithmetic
