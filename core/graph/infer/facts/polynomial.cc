#include "core/graph/infer/facts/polynomial.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"

namespace loadstone::graph::ops {
namespace {

using Term = Polynomial::Term;

constexpr size_t kMaxTerms = 12;
constexpr size_t kMaxDegree = 12;
// Left out so that every coefficient can be negated.
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

// An interval bounds values that did not overflow, so its ends saturate.
int64_t SaturatingAdd(int64_t a, int64_t b) {
  return CheckedAdd(a, b).value_or(a < 0 ? kLowest : kHighest);
}

int64_t SaturatingMultiply(int64_t a, int64_t b) {
  return CheckedMultiply(a, b).value_or((a < 0) != (b < 0) ? kLowest
                                                           : kHighest);
}

bool AtomLess(const AtomPtr& a, const AtomPtr& b) { return a->text < b->text; }

// Graded lexicographic order, which multiplication preserves, as long division
// requires.
bool Precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) {
    return a.factors.size() > b.factors.size();
  }
  return absl::c_lexicographical_compare(a.factors, b.factors, AtomLess);
}

bool SameFactors(const Term& a, const Term& b) {
  return absl::c_equal(
      a.factors, b.factors,
      [](const AtomPtr& x, const AtomPtr& y) { return x->text == y->text; });
}

std::optional<Term> DivideTerm(const Term& a, const Term& b) {
  if (a.coefficient == kLowest || a.coefficient % b.coefficient != 0 ||
      !absl::c_includes(a.factors, b.factors, AtomLess)) {
    return std::nullopt;
  }
  Term quotient{a.coefficient / b.coefficient, {}};
  std::set_difference(a.factors.begin(), a.factors.end(), b.factors.begin(),
                      b.factors.end(), std::back_inserter(quotient.factors),
                      AtomLess);
  return quotient;
}

}  // namespace

Interval operator+(Interval a, Interval b) {
  // A saturated end stands for anything beyond it.
  return {a.low == kLowest || b.low == kLowest ? kLowest
                                               : SaturatingAdd(a.low, b.low),
          a.high == kHighest || b.high == kHighest
              ? kHighest
              : SaturatingAdd(a.high, b.high)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] = std::minmax(
      {SaturatingMultiply(a.low, b.low), SaturatingMultiply(a.low, b.high),
       SaturatingMultiply(a.high, b.low), SaturatingMultiply(a.high, b.high)});
  return {low == -kHighest ? kLowest : low, high};
}

Interval Intersect(Interval a, Interval b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

Polynomial::Polynomial(int64_t number) {
  if (number != 0) terms_.push_back({number, {}});
}

Polynomial::Polynomial(AtomPtr atom) {
  terms_.push_back({1, {std::move(atom)}});
}

std::optional<Polynomial> Polynomial::FromTerms(std::vector<Term> terms) {
  absl::c_sort(terms, Precedes);
  Polynomial result;
  std::vector<Term>& merged = result.terms_;
  for (Term& term : terms) {
    if (!merged.empty() && SameFactors(merged.back(), term)) {
      const auto sum = CheckedAdd(merged.back().coefficient, term.coefficient);
      if (!sum) return std::nullopt;
      merged.back().coefficient = *sum;
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  const auto unfit = [](const Term& term) {
    return term.coefficient == kLowest || term.factors.size() > kMaxDegree;
  };
  if (merged.size() > kMaxTerms || absl::c_any_of(merged, unfit)) {
    return std::nullopt;
  }
  return result;
}

std::optional<int64_t> Polynomial::AsNumber() const {
  if (terms_.empty()) return 0;
  if (terms_[0].factors.empty()) return terms_[0].coefficient;
  return std::nullopt;
}

const Atom* Polynomial::AsAtom() const {
  if (terms_.size() != 1 || terms_[0].coefficient != 1 ||
      terms_[0].factors.size() != 1) {
    return nullptr;
  }
  return terms_[0].factors[0].get();
}

int64_t Polynomial::Content() const {
  int64_t content = 0;
  for (const Term& term : terms_) {
    if (term.coefficient == kLowest) return 1;
    content = std::gcd(content, term.coefficient);
  }
  return content;
}

Interval Polynomial::Bounds() const {
  Interval sum{0, 0};
  for (const Term& term : terms_) {
    Interval product{term.coefficient, term.coefficient};
    for (const AtomPtr& factor : term.factors) {
      product = product * factor->bounds;
    }
    sum = sum + product;
  }
  return sum;
}

bool Polynomial::IsAnonymous() const {
  return absl::c_any_of(terms_, [](const Term& term) {
    return absl::c_any_of(term.factors,
                          [](const AtomPtr& atom) { return atom->anonymous; });
  });
}

bool Polynomial::AnyTerm(absl::FunctionRef<bool(const Term&)> test) const {
  const auto in_operands = [&](const AtomPtr& atom) {
    return atom->left.AnyTerm(test) || atom->right.AnyTerm(test);
  };
  return absl::c_any_of(terms_, [&](const Term& term) {
    return test(term) || absl::c_any_of(term.factors, in_operands);
  });
}

std::string Polynomial::Text() const {
  if (terms_.empty()) return "0";
  std::string text;
  for (const Term& term : terms_) {
    if (!text.empty() && term.coefficient > 0) text += '+';
    const char* separator = "";
    if (term.factors.empty() ||
        (term.coefficient != 1 && term.coefficient != -1)) {
      absl::StrAppend(&text, term.coefficient);
      separator = "*";
    } else if (term.coefficient == -1) {
      text += '-';
    }
    for (const AtomPtr& factor : term.factors) {
      absl::StrAppend(&text, separator, factor->text);
      separator = "*";
    }
  }
  return text;
}

std::optional<Polynomial> Polynomial::Plus(const Polynomial& other) const {
  std::vector<Term> terms = terms_;
  terms.insert(terms.end(), other.terms_.begin(), other.terms_.end());
  return FromTerms(std::move(terms));
}

std::optional<Polynomial> Polynomial::Times(const Polynomial& other) const {
  std::vector<Term> terms;
  for (const Term& a : terms_) {
    for (const Term& b : other.terms_) {
      const auto coefficient = CheckedMultiply(a.coefficient, b.coefficient);
      if (!coefficient) return std::nullopt;
      Term& product = terms.emplace_back(Term{*coefficient, {}});
      absl::c_merge(a.factors, b.factors, std::back_inserter(product.factors),
                    AtomLess);
    }
  }
  return FromTerms(std::move(terms));
}

std::optional<Polynomial> Polynomial::Over(const Polynomial& divisor) const {
  if (divisor.terms_.empty()) return std::nullopt;
  std::vector<Term> quotient;
  std::optional<Polynomial> rest = *this;
  while (rest && !rest->terms_.empty()) {
    const auto next = DivideTerm(rest->terms_[0], divisor.terms_[0]);
    if (!next || quotient.size() == kMaxTerms) return std::nullopt;
    quotient.push_back(*next);
    Polynomial negated;
    negated.terms_.push_back({-next->coefficient, next->factors});
    const std::optional<Polynomial> part = negated.Times(divisor);
    rest = part ? rest->Plus(*part) : std::nullopt;
  }
  return rest ? FromTerms(std::move(quotient)) : std::nullopt;
}

bool Polynomial::operator==(const Polynomial& other) const {
  return absl::c_equal(terms_, other.terms_, [](const Term& a, const Term& b) {
    return a.coefficient == b.coefficient && SameFactors(a, b);
  });
}

}  // namespace loadstone::graph::ops
