#include "core/codegen/burn/lints.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "core/codegen/burn/rust_text.h"

namespace loadstone::burn {

namespace {

// Clippy's default thresholds.
constexpr int64_t kMaxArguments = 7;
constexpr int64_t kMaxTypeScore = 250;

// Those of core::f64::consts.
constexpr double kNamedConstants[] = {std::numbers::e,
                                      std::numbers::pi,
                                      std::numbers::pi * 2,
                                      std::numbers::pi / 2,
                                      std::numbers::pi / 3,
                                      std::numbers::pi / 4,
                                      std::numbers::pi / 6,
                                      std::numbers::pi / 8,
                                      std::numbers::inv_pi,
                                      std::numbers::inv_pi * 2,
                                      std::numbers::sqrt2,
                                      std::numbers::sqrt2 / 2,
                                      std::numbers::ln2,
                                      std::numbers::ln10,
                                      std::numbers::log2e,
                                      std::numbers::log10e,
                                      std::numbers::inv_sqrtpi * 2,
                                      std::numbers::ln2 / std::numbers::ln10,
                                      std::numbers::ln10 / std::numbers::ln2,
                                      std::numbers::egamma,
                                      std::numbers::phi};

// Whether `number` is a named constant to its last digit, or to that of an f32.
bool IsNearNamedConstant(absl::string_view number) {
  constexpr double kFloatStep = 1e-6;
  const size_t point = number.find('.');
  double value = 0;
  if (point != 1 || number.size() < 4 || !absl::SimpleAtod(number, &value)) {
    return false;
  }
  const auto decimals = static_cast<double>(number.size() - 2);
  // Below 1, clippy looks only at three decimals or more.
  if (value < 1 && decimals < 3) return false;
  const double step = std::max(std::pow(10.0, -decimals), kFloatStep);
  return absl::c_any_of(kNamedConstants, [&](double constant) {
    return std::fabs(value - constant) < step;
  });
}

bool HasNumberNearNamedConstant(absl::string_view code) {
  return absl::c_any_of(absl::StrSplit(code, absl::ByAnyChar(" \n,;()[]-")),
                        IsNearNamedConstant);
}

int64_t CountParameters(absl::string_view parameters) {
  int64_t count = absl::StrContains(parameters, "&self");
  for (const Token& token : Tokenize(parameters)) {
    count += parameters.substr(token.offset + token.name.size(), 2) == ": ";
  }
  return count;
}

// As clippy has it: 10 for each type, times how deep it lies.
int64_t TypeScore(absl::string_view type) {
  constexpr int64_t kPerLevel = 10;
  int64_t score = 0;
  int64_t depth = 1;
  char previous = ' ';
  for (const char c : type) {
    const bool opens = c == '(' || c == '[';
    if (opens || (absl::ascii_isalpha(c) && !absl::ascii_isalnum(previous))) {
      score += kPerLevel * depth;
    }
    depth += opens || c == '<';
    depth -= c == ')' || c == ']' || c == '>';
    previous = c;
  }
  return score;
}

}  // namespace

std::string LintAllowances(absl::string_view function) {
  std::string lines;
  const auto allow = [&](absl::string_view lint, absl::string_view reason) {
    lines += Code("#[allow(clippy::$0, reason = \"$1\")]\n", lint, reason);
  };
  const absl::string_view signature = function.substr(0, function.find('\n'));
  const size_t arrow = signature.find(" -> ");
  if (HasNumberNearNamedConstant(function)) {
    allow("approx_constant", "the numbers are those of the model");
  }
  if (absl::StrContains(function, "..0 {") ||
      absl::StrContains(function, "0i64..-")) {
    allow("reversed_empty_ranges", "the model has such a loop");
  }
  if (CountParameters(signature.substr(0, arrow)) > kMaxArguments) {
    allow("too_many_arguments", "the model needs them all");
  }
  if (arrow != absl::string_view::npos &&
      TypeScore(signature.substr(arrow + 4)) > kMaxTypeScore) {
    allow("type_complexity", "the model has these results");
  }
  return lines;
}

}  // namespace loadstone::burn
