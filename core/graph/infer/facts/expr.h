#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_EXPR_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_EXPR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/graph/infer/facts/polynomial.h"

namespace loadstone::graph::ops {

// An integer as far as it is known before the model runs: a number, a formula
// in symbolic extents, or unknown. Immutable and cheap to copy. Arithmetic
// never fails: a result that overflows, divides by zero or grows too long is
// unknown.
//
// A formula is a Polynomial in canonical form, so (n + 1) * 2 and 2*n + 2 are
// SameAs() each other. What is no polynomial, such as floor(n/2), becomes a new
// variable, an Atom. Each formula also has bounds, which settle comparisons: an
// extent n is not negative, so IsLess(0, n + 1) is true and Max(n, 0) is n.
class Expr {
 public:
  Expr() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): formulas mix in numbers.
  Expr(int64_t number) : number_(number) {}
  // `bounds` adds to what follows from the polynomial itself.
  static Expr Of(std::optional<Polynomial> polynomial, Interval bounds = {});
  // An extent that the model names.
  static Expr Symbol(absl::string_view name);
  // An extent without a name, equal only to those with the same `id`.
  static Expr Anonymous(int64_t id, Origin origin = Origin::kUnknown);
  // Unknown because an int64 cannot hold it. Sums, products and quotients of
  // it overflow too.
  static Expr Overflow();

  bool known() const { return number_ || formula_; }
  bool overflowed() const { return overflowed_; }
  std::optional<int64_t> number() const { return number_; }
  bool Is(int64_t number) const { return number_ == number; }
  // Whether both are known and are equal in every run.
  bool SameAs(const Expr& other) const;
  int64_t low() const { return bounds().low; }
  int64_t high() const { return bounds().high; }
  Interval bounds() const;
  // Only if known().
  Polynomial polynomial() const;

  // The same integer, now known not to be negative.
  Expr AsExtent() const;

  // A symbol's name or a formula's text; nothing for a number, an unknown, or
  // a formula in anonymous extents.
  std::optional<std::string> Name() const;
  bool IsSymbol() const;
  // Whether it is a formula in an anonymous extent of this origin.
  bool DependsOn(Origin origin) const;
  // Whether it is a formula that subtracts an extent.
  bool Subtracts() const;
  // For messages: the number, the name or "?".
  std::string Text() const;

 private:
  struct Formula {
    Polynomial polynomial;
    Interval bounds;
  };

  std::optional<int64_t> number_;
  std::shared_ptr<const Formula> formula_;
  bool overflowed_ = false;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr Sum(absl::Span<const Expr> terms);
Expr Product(absl::Span<const Expr> factors);

// Quotients rounded down, up and toward zero.
Expr FloorDivide(const Expr& a, const Expr& b);
Expr CeilDivide(const Expr& a, const Expr& b);
Expr TruncDivide(const Expr& a, const Expr& b);

Expr Min(const Expr& a, const Expr& b);
Expr Max(const Expr& a, const Expr& b);

// The extent that two extents broadcast to, given that they do.
Expr BroadcastExtent(const Expr& a, const Expr& b);

// Nothing if the answer depends on the run.
std::optional<bool> IsEqual(const Expr& a, const Expr& b);
std::optional<bool> IsLess(const Expr& a, const Expr& b);

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_EXPR_H_
