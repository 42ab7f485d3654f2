#include "core/graph/infer/facts/expr.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"

namespace loadstone::graph::ops {
namespace {

// The longest text that an atom may have. This also bounds how deeply atoms
// nest.
constexpr size_t kMaxAtomBytes = 160;
constexpr Interval kExtentBounds{0, int64_t{1} << 55};
constexpr Interval kUnbounded;

Expr FromAtom(Atom atom) {
  if (atom.text.size() > kMaxAtomBytes) return {};
  return Expr::Of(Polynomial(std::make_shared<const Atom>(std::move(atom))));
}

bool IsIdentifier(absl::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         absl::c_all_of(
             name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

std::string Grouped(const Polynomial& polynomial) {
  if (polynomial.AsAtom() != nullptr || polynomial.AsNumber()) {
    return polynomial.Text();
  }
  return absl::StrCat("(", polynomial.Text(), ")");
}

Expr Applied(Atom::Kind kind, std::string text, Polynomial left,
             Polynomial right, Interval bounds) {
  const bool anonymous = left.IsAnonymous() || right.IsAnonymous();
  return FromAtom({.kind = kind,
                   .text = std::move(text),
                   .bounds = bounds,
                   .anonymous = anonymous,
                   .left = std::move(left),
                   .right = std::move(right)});
}

// A function whose operands may swap places.
Expr Symmetric(Atom::Kind kind, absl::string_view name, const Expr& a,
               const Expr& b, Interval bounds) {
  if (!a.known() || !b.known()) return {};
  Polynomial left = a.polynomial();
  Polynomial right = b.polynomial();
  if (right.Text() < left.Text()) std::swap(left, right);
  std::string text =
      absl::StrCat(name, "(", left.Text(), ",", right.Text(), ")");
  return Applied(kind, std::move(text), std::move(left), std::move(right),
                 bounds);
}

// If `whole` is a function of `kind` with `operand` on one side: the other.
std::optional<Expr> OtherOperand(const Expr& whole, Atom::Kind kind,
                                 const Expr& operand) {
  if (!whole.known() || !operand.known()) return std::nullopt;
  const Polynomial polynomial = whole.polynomial();
  const Atom* atom = polynomial.AsAtom();
  if (atom == nullptr || atom->kind != kind) return std::nullopt;
  if (atom->left == operand.polynomial()) return Expr::Of(atom->right);
  if (atom->right == operand.polynomial()) return Expr::Of(atom->left);
  return std::nullopt;
}

bool NeverAbove(const Expr& a, const Expr& b) {
  if (!a.known() || !b.known()) return false;
  if (a.number() && b.number()) return *a.number() <= *b.number();
  return a.high() <= b.low() || (b - a).low() >= 0 ||
         OtherOperand(a, Atom::Kind::kMin, b) ||
         OtherOperand(b, Atom::Kind::kMax, a);
}

// `divisor` is positive.
int64_t RoundDown(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

Interval RoundDown(Interval value, int64_t divisor) {
  return {
      value.low == kUnbounded.low ? value.low : RoundDown(value.low, divisor),
      value.high == kUnbounded.high ? value.high
                                    : RoundDown(value.high, divisor)};
}

Expr IrreducibleQuotient(const Expr& a, const Expr& b, Interval bounds) {
  return Applied(Atom::Kind::kFloorDivide,
                 absl::StrCat("floor(", Grouped(a.polynomial()), "/",
                              Grouped(b.polynomial()), ")"),
                 a.polynomial(), b.polynomial(), bounds);
}

// floor((floor(x/m) + k) / n) is floor((x + k*m) / (m*n)), which keeps the
// extents after many strided layers short.
std::optional<Expr> MergeQuotients(const Polynomial& dividend,
                                   int64_t divisor) {
  const Polynomial::Term& first = dividend.terms()[0];
  if (first.coefficient != 1 || first.factors.size() != 1) return std::nullopt;
  const Atom& inner = *first.factors[0];
  if (inner.kind != Atom::Kind::kFloorDivide || !inner.right.AsNumber()) {
    return std::nullopt;
  }
  const Expr rest = Expr::Of(dividend) - Expr::Of(Polynomial(first.factors[0]));
  if (!rest.number()) return std::nullopt;
  const Expr m = Expr::Of(inner.right);
  return FloorDivide(Expr::Of(inner.left) + rest * m, m * divisor);
}

// Divides by a positive number, moving whole multiples of it out of the floor:
// floor((4*a + b) / 4) is a + floor(b/4).
Expr DivideByNumber(const Expr& a, int64_t divisor) {
  std::vector<Polynomial::Term> whole;
  std::vector<Polynomial::Term> rest;
  const Polynomial dividend = a.polynomial();
  for (const Polynomial::Term& term : dividend.terms()) {
    const int64_t remainder = term.coefficient % divisor;
    if (remainder != 0 && !term.factors.empty()) {
      rest.push_back(term);
      continue;
    }
    whole.push_back({RoundDown(term.coefficient, divisor), term.factors});
    rest.push_back({remainder < 0 ? remainder + divisor : remainder, {}});
  }
  Expr quotient = Expr::Of(Polynomial::FromTerms(std::move(whole)));
  const auto remainder = Polynomial::FromTerms(std::move(rest));
  if (!remainder) return {};
  if (!remainder->AsNumber()) {
    const int64_t common = std::gcd(remainder->Content(), divisor);
    const Expr reduced = Expr::Of(remainder->Over(Polynomial(common)));
    if (!reduced.known()) return {};
    divisor /= common;
    const auto merged = MergeQuotients(reduced.polynomial(), divisor);
    quotient = quotient + (merged ? *merged
                                  : IrreducibleQuotient(
                                        reduced, divisor,
                                        RoundDown(reduced.bounds(), divisor)));
  }
  if (!quotient.known()) return {};
  return Expr::Of(quotient.polynomial(), RoundDown(a.bounds(), divisor));
}

Expr FromNumber(std::optional<int64_t> number) {
  return number ? Expr(*number) : Expr::Overflow();
}

// The result of arithmetic on an operand that is not known.
Expr Unknown(const Expr& a, const Expr& b) {
  return a.overflowed() || b.overflowed() ? Expr::Overflow() : Expr();
}

}  // namespace

Expr Expr::Of(std::optional<Polynomial> polynomial, Interval bounds) {
  if (!polynomial) return {};
  if (const auto number = polynomial->AsNumber()) return *number;
  bounds = Intersect(bounds, polynomial->Bounds());
  if (bounds.low > bounds.high) return {};
  Expr result;
  result.formula_ =
      std::make_shared<const Formula>(Formula{*std::move(polynomial), bounds});
  return result;
}

Expr Expr::Symbol(absl::string_view name) {
  if (name.size() > kMaxAtomBytes) return {};
  // Quotes keep a symbol called "a+b" apart from the sum of a and b.
  return FromAtom({.kind = Atom::Kind::kSymbol,
                   .text = IsIdentifier(name)
                               ? std::string(name)
                               : absl::StrCat("'", absl::CEscape(name), "'"),
                   .bounds = kExtentBounds,
                   .name = std::string(name)});
}

Expr Expr::Anonymous(int64_t id, Origin origin) {
  return FromAtom({.kind = Atom::Kind::kSymbol,
                   .text = absl::StrCat("?", id),
                   .bounds = kExtentBounds,
                   .anonymous = true,
                   .origin = origin});
}

Expr Expr::Overflow() {
  Expr result;
  result.overflowed_ = true;
  return result;
}

bool Expr::SameAs(const Expr& other) const {
  if (number_) return number_ == other.number_;
  return formula_ && other.formula_ &&
         (formula_ == other.formula_ ||
          formula_->polynomial == other.formula_->polynomial);
}

Interval Expr::bounds() const {
  if (number_) return {*number_, *number_};
  return formula_ ? formula_->bounds : kUnbounded;
}

Polynomial Expr::polynomial() const {
  return formula_ ? formula_->polynomial : Polynomial(*number_);
}

Expr Expr::AsExtent() const {
  if (!formula_ || (low() >= 0 && high() <= kExtentBounds.high)) return *this;
  return Of(formula_->polynomial, Intersect(bounds(), kExtentBounds));
}

std::optional<std::string> Expr::Name() const {
  if (!formula_ || formula_->polynomial.IsAnonymous()) return std::nullopt;
  if (IsSymbol()) return formula_->polynomial.AsAtom()->name;
  std::string text = formula_->polynomial.Text();
  if (text.size() > kMaxAtomBytes) return std::nullopt;
  return text;
}

bool Expr::IsSymbol() const {
  const Atom* atom = formula_ ? formula_->polynomial.AsAtom() : nullptr;
  return atom != nullptr && atom->kind == Atom::Kind::kSymbol;
}

bool Expr::DependsOn(Origin origin) const {
  const auto matches = [&](const AtomPtr& atom) {
    return atom->kind == Atom::Kind::kSymbol && atom->anonymous &&
           atom->origin == origin;
  };
  return formula_ &&
         formula_->polynomial.AnyTerm([&](const Polynomial::Term& term) {
           return absl::c_any_of(term.factors, matches);
         });
}

bool Expr::Subtracts() const {
  return formula_ &&
         formula_->polynomial.AnyTerm([](const Polynomial::Term& term) {
           return term.coefficient < 0 && !term.factors.empty();
         });
}

std::string Expr::Text() const {
  return number_ ? absl::StrCat(*number_) : Name().value_or("?");
}

Expr operator+(const Expr& a, const Expr& b) {
  if (!a.known() || !b.known()) return Unknown(a, b);
  if (a.number() && b.number()) {
    return FromNumber(CheckedAdd(*a.number(), *b.number()));
  }
  if (a.Is(0) || b.Is(0)) return a.Is(0) ? b : a;
  return Expr::Of(a.polynomial().Plus(b.polynomial()), a.bounds() + b.bounds());
}

Expr operator-(const Expr& a, const Expr& b) { return a + b * -1; }

Expr operator*(const Expr& a, const Expr& b) {
  if (a.Is(0) || b.Is(0)) return 0;
  if (!a.known() || !b.known()) return Unknown(a, b);
  if (a.number() && b.number()) {
    return FromNumber(CheckedMultiply(*a.number(), *b.number()));
  }
  if (a.Is(1) || b.Is(1)) return a.Is(1) ? b : a;
  return Expr::Of(a.polynomial().Times(b.polynomial()),
                  a.bounds() * b.bounds());
}

Expr Sum(absl::Span<const Expr> terms) {
  Expr sum = 0;
  for (const Expr& term : terms) sum = sum + term;
  return sum;
}

Expr Product(absl::Span<const Expr> factors) {
  Expr product = 1;
  for (const Expr& factor : factors) product = product * factor;
  return product;
}

Expr FloorDivide(const Expr& a, const Expr& b) {
  if (!a.known() || !b.known() || b.Is(0)) return Unknown(a, b);
  if (b.Is(1)) return a;
  if (const auto divisor = b.number()) {
    if (*divisor < 0) return FloorDivide(0 - a, 0 - b);
    if (a.number()) return RoundDown(*a.number(), *divisor);
    return DivideByNumber(a, *divisor);
  }
  // Only runs that succeed matter, and those did not divide by zero. So common
  // factors cancel.
  const bool natural = a.low() >= 0 && b.low() >= 0;
  const Interval bounds = natural ? Interval{0, a.high()} : kUnbounded;
  const int64_t content = b.polynomial().Content();
  if (const auto primitive = b.polynomial().Over(Polynomial(content))) {
    if (auto exact = a.polynomial().Over(*primitive)) {
      const Expr quotient = FloorDivide(Expr::Of(std::move(exact)), content);
      return quotient.known() ? Expr::Of(quotient.polynomial(), bounds)
                              : quotient;
    }
  }
  return IrreducibleQuotient(a, b, bounds);
}

Expr CeilDivide(const Expr& a, const Expr& b) {
  if (b.number() && b.low() > 0 && !a.number()) {
    return FloorDivide(a + (b - 1), b);
  }
  return 0 - FloorDivide(0 - a, b);
}

Expr TruncDivide(const Expr& a, const Expr& b) {
  if (!a.known() || !b.known()) return {};
  if ((a.low() >= 0 && b.low() >= 0) || (a.high() <= 0 && b.high() <= 0)) {
    return FloorDivide(a, b);
  }
  if ((a.low() >= 0 && b.high() <= 0) || (a.high() <= 0 && b.low() >= 0)) {
    return CeilDivide(a, b);
  }
  return Expr::Of(a.polynomial().Over(b.polynomial()));
}

Expr Min(const Expr& a, const Expr& b) {
  if (NeverAbove(a, b)) return a;
  if (NeverAbove(b, a)) return b;
  return Symmetric(Atom::Kind::kMin, "min", a, b,
                   {std::min(a.low(), b.low()), std::min(a.high(), b.high())});
}

Expr Max(const Expr& a, const Expr& b) {
  if (NeverAbove(b, a)) return a;
  if (NeverAbove(a, b)) return b;
  return Symmetric(Atom::Kind::kMax, "max", a, b,
                   {std::max(a.low(), b.low()), std::max(a.high(), b.high())});
}

Expr BroadcastExtent(const Expr& a, const Expr& b) {
  if (a.Is(1)) return b;
  if (b.Is(1) || a.number() || a.SameAs(b)) return a;
  if (b.number()) return b;
  const auto prevails = [](const Expr& x, const Expr& y) {
    // Models cut a table of positions to a length, giving min(length, size),
    // and broadcast that against the length. The result is the length.
    const std::optional<Expr> size = OtherOperand(y, Atom::Kind::kMin, x);
    return x.low() > 1 || (size && size->low() >= 1) ||
           OtherOperand(x, Atom::Kind::kBroadcast, y);
  };
  if (prevails(a, b)) return a;
  if (prevails(b, a)) return b;
  return Symmetric(Atom::Kind::kBroadcast, "broadcast", a, b, kExtentBounds);
}

std::optional<bool> IsEqual(const Expr& a, const Expr& b) {
  if (a.SameAs(b)) return true;
  if (IsLess(a, b) == true || IsLess(b, a) == true) return false;
  return std::nullopt;
}

std::optional<bool> IsLess(const Expr& a, const Expr& b) {
  if (!a.known() || !b.known()) return std::nullopt;
  if (a.high() < b.low() || (b - a).low() > 0) return true;
  if (NeverAbove(b, a)) return false;
  return std::nullopt;
}

}  // namespace loadstone::graph::ops
