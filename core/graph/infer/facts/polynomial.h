#ifndef LOADSTONE_CORE_GRAPH_INFER_FACTS_POLYNOMIAL_H_
#define LOADSTONE_CORE_GRAPH_INFER_FACTS_POLYNOMIAL_H_

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

namespace loadstone::graph::ops {

// Inclusive bounds. The least and greatest int64 stand for no bound.
struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};
Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
Interval Intersect(Interval a, Interval b);

// Why an extent has no name.
enum class Origin {
  // The model gives none, or inference cannot follow it.
  kUnknown,
  // It is a free axis of an input, and other axes have the same name.
  kSharedName,
  // The contents of an input decide it, as they do NonZero's count.
  kData,
};

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

// A polynomial with integer coefficients, in a canonical form. Operations give
// nothing if a coefficient overflows or the result is too large to be of use,
// so each takes bounded time.
class Polynomial {
 public:
  struct Term {
    int64_t coefficient;
    // Ordered by text; a power repeats its atom.
    std::vector<AtomPtr> factors;
  };

  Polynomial() = default;
  explicit Polynomial(int64_t number);
  explicit Polynomial(AtomPtr atom);
  static std::optional<Polynomial> FromTerms(std::vector<Term> terms);

  // Highest degree first. No coefficient is zero.
  const std::vector<Term>& terms() const { return terms_; }
  std::optional<int64_t> AsNumber() const;
  // The atom, if this is nothing more.
  const Atom* AsAtom() const;
  // The greatest common divisor of the coefficients; 0 for zero.
  int64_t Content() const;
  Interval Bounds() const;
  bool IsAnonymous() const;
  // Whether `test` holds of a term, here or in the operands of an atom.
  bool AnyTerm(absl::FunctionRef<bool(const Term&)> test) const;
  // Such as "2*batch*length+1".
  std::string Text() const;

  std::optional<Polynomial> Plus(const Polynomial& other) const;
  std::optional<Polynomial> Times(const Polynomial& other) const;
  // Nothing unless the division leaves no remainder.
  std::optional<Polynomial> Over(const Polynomial& divisor) const;

  bool operator==(const Polynomial& other) const;

 private:
  std::vector<Term> terms_;
};

// A variable of a polynomial: a symbol, or a function that polynomials cannot
// express. Atoms with equal text have equal values.
struct Atom {
  enum class Kind { kSymbol, kFloorDivide, kMin, kMax, kBroadcast };

  Kind kind;
  std::string text;
  Interval bounds;
  // Whether it depends on an extent that the model has no name for.
  bool anonymous = false;
  // Of an anonymous symbol.
  Origin origin = Origin::kUnknown;
  // A symbol's name as the model spells it.
  std::string name;
  // A function's operands.
  Polynomial left;
  Polynomial right;
};

}  // namespace loadstone::graph::ops

#endif  // LOADSTONE_CORE_GRAPH_INFER_FACTS_POLYNOMIAL_H_
