#include "core/graph/infer/facts/expr.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace loadstone::graph::ops {
namespace {

constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

TEST(ExprTest, Simplifies) {
  const Expr a = Expr::Symbol("a");
  const Expr b = Expr::Symbol("b");
  const Expr c = Expr::Symbol("c");
  const auto halve = [](const Expr& x) { return FloorDivide(x - 1, 2) + 1; };
  const struct {
    Expr expr;
    std::string text;
  } cases[] = {
      {b * a * 2 + 1, "2*a*b+1"},
      {a + b - a, "b"},
      {FloorDivide(a * b * 384, b * 32), "12*a"},
      {FloorDivide(a * (b + c) * 64, (c + b) * a), "64"},
      {FloorDivide(a * b * c, a * b * 4), "floor(c/4)"},
      {halve(halve(halve(a))), "floor((a+7)/8)"},
      {Min(a, kHighest), "a"},
      {Max(a - 1, 0), "max(0,a-1)"},
      {BroadcastExtent(Min(512, a), a), "a"},
      {BroadcastExtent(BroadcastExtent(a, b), a), "broadcast(a,b)"},
      {BroadcastExtent(Expr(), 3), "3"},
      {BroadcastExtent(Expr(), a), "?"},
      {Expr::Symbol("a+b") * 2, "2*'a+b'"},
      {FloorDivide(Expr::Anonymous(1) * a, Expr::Anonymous(1)), "a"},
      {Expr::Anonymous(1) + a, "?"},
      {TruncDivide(-7, 2), "-3"},
      {TruncDivide(a - 7, 2), "?"},
      {FloorDivide(a, 0), "?"},
      {TruncDivide(kLowest, -1), "?"},
      {Expr(kHighest) + 1, "?"},
  };
  for (const auto& row : cases) EXPECT_EQ(row.expr.Text(), row.text);
}

TEST(ExprTest, GivesUpOnFormulasThatKeepGrowing) {
  Expr power = Expr::Symbol("a") + Expr::Symbol("b");
  Expr nested = Expr::Symbol("a");
  for (int i = 0; i < 1000; ++i) {
    power = power * power;
    nested = Min(nested * 2, Expr::Symbol("b"));
  }
  EXPECT_FALSE(power.known());
  EXPECT_FALSE(nested.known());
}

using Binding = std::map<std::string, int64_t>;

int64_t Floor(int64_t a, int64_t b) {
  return static_cast<int64_t>(
      std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

int64_t Evaluate(const Polynomial& polynomial, const Binding& binding);

int64_t Evaluate(const Atom& atom, const Binding& binding) {
  if (atom.kind == Atom::Kind::kSymbol) return binding.at(atom.name);
  const int64_t left = Evaluate(atom.left, binding);
  const int64_t right = Evaluate(atom.right, binding);
  if (atom.kind == Atom::Kind::kFloorDivide) return Floor(left, right);
  return atom.kind == Atom::Kind::kMin ? std::min(left, right)
                                       : std::max(left, right);
}

int64_t Evaluate(const Polynomial& polynomial, const Binding& binding) {
  int64_t sum = 0;
  for (const Polynomial::Term& term : polynomial.terms()) {
    int64_t product = term.coefficient;
    for (const AtomPtr& atom : term.factors) {
      product *= Evaluate(*atom, binding);
    }
    sum += product;
  }
  return sum;
}

// A formula beside its value under one binding.
struct Sample {
  Expr expr;
  int64_t value;
};

Sample Combine(int operation, const Sample& x, const Sample& y) {
  const int64_t a = x.value;
  const int64_t b = y.value;
  switch (b == 0 ? operation % 5 : operation) {
    case 0:
      return {x.expr + y.expr, a + b};
    case 1:
      return {x.expr - y.expr, a - b};
    case 2:
      return {x.expr * y.expr, a * b};
    case 3:
      return {Min(x.expr, y.expr), std::min(a, b)};
    case 4:
      return {Max(x.expr, y.expr), std::max(a, b)};
    case 5:
      return {FloorDivide(x.expr, y.expr), Floor(a, b)};
    case 6:
      return {CeilDivide(x.expr, y.expr), -Floor(-a, b)};
    default:
      return {TruncDivide(x.expr, y.expr), a / b};
  }
}

TEST(ExprTest, AgreesWithPlainArithmetic) {
  std::mt19937 random(1);
  const auto below = [&](size_t bound) {
    return static_cast<int>(random() % bound);
  };
  int symbolic = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Binding binding = {{"a", below(12)}, {"b", below(4)}};
    std::vector<Sample> pool;
    for (const auto& [name, value] : binding) {
      pool.push_back({Expr::Symbol(name), value});
    }
    for (const int number : {below(9) - 4, below(5)}) {
      pool.push_back({number, number});
    }
    for (int step = 0; step < 12; ++step) {
      const Sample x = pool[below(pool.size())];
      const Sample y = pool[below(pool.size())];
      const Sample z = Combine(below(8), x, y);
      if (!z.expr.known() || std::abs(z.value) > 1000) continue;
      SCOPED_TRACE(x.expr.Text() + ", " + y.expr.Text() + ": " + z.expr.Text());
      ASSERT_EQ(Evaluate(z.expr.polynomial(), binding), z.value);
      ASSERT_LE(z.expr.low(), z.value);
      ASSERT_GE(z.expr.high(), z.value);
      ASSERT_NE(IsLess(x.expr, z.expr), x.value >= z.value);
      ASSERT_NE(IsEqual(x.expr, z.expr), x.value != z.value);
      symbolic += z.expr.number() ? 0 : 1;
      pool.push_back(z);
    }
  }
  EXPECT_GT(symbolic, 4000);
}

}  // namespace
}  // namespace loadstone::graph::ops
