#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

constexpr char kInnerExtents[] = "the inner extents of the factors";

// Of input 0 and input `second`, as NumPy's matmul.
void MultiplyMatrices(Site& site, size_t second) {
  const Extents* a = site.AtLeast(0, 1);
  const Extents* b = site.AtLeast(second, 1);
  if (a == nullptr || b == nullptr) return;
  site.output().dims = MatrixProduct(site, *a, *b);
}

void MatMul(Site& site) {
  site.output().dtype = site.SharedType(0, 2);
  MultiplyMatrices(site, 1);
}

void MatMulInteger(Site& site) {
  site.output().dtype = DATA_TYPE_I32;
  MultiplyMatrices(site, 1);
}

void QLinearMatMul(Site& site) {
  site.output().dtype = site.dtype(7);
  MultiplyMatrices(site, 3);
}

void Gemm(Site& site) {
  constexpr int kAnyRankOpset = 29;
  site.output().dtype = site.SharedType(0, 2);
  const bool any_rank = site.node().opset >= kAnyRankOpset;
  if (any_rank && site.AtLeast(0, 1) == nullptr) return;
  Extents a = any_rank ? *site.dims(0) : site.Ranked(0, 2);
  Extents b = site.Ranked(1, 2);
  if (site.node().Int("transA") != 0 && a.size() > 1) {
    std::swap(a[a.size() - 2], a.back());
  }
  if (site.node().Int("transB") != 0) std::swap(b[0], b[1]);
  const Extents product = MatrixProduct(site, a, b);
  if (site.dims(2) != nullptr) site.Broadcast(product, *site.dims(2));
  site.output().dims = product;
}

void GroupedMatMul(Site& site) {
  const Extents x = site.Ranked(0, 2);
  Extents weights = site.Ranked(1, 3);
  const Extents groups = site.Ranked(2, 2);
  if (site.node().Int("transB") != 0) std::swap(weights[1], weights[2]);
  site.Agree(x[1], weights[1], kInnerExtents);
  site.output() = Fact::Tensor(
      site.SharedType(0, 1),
      Extents{site.Agree(x[0], groups[0], "the counts of rows and of indices"),
              groups[1], weights[2]});
}

void Det(Site& site) {
  if (const Extents* dims = site.AtLeast(0, 2)) {
    site.Agree((*dims)[dims->size() - 2], dims->back(), "the last two extents");
    site.output().dims.emplace(dims->begin(), dims->end() - 2);
  }
}

// One operand of an Einsum, with "." for the ellipsis.
bool IsTerm(absl::string_view term) {
  int ellipses = 0;
  for (const char c : term) {
    if (c != '.' && !absl::ascii_isalpha(c)) return false;
    ellipses += c == '.' ? 1 : 0;
  }
  return ellipses <= 1;
}

// What the inputs of an Einsum say of its labels.
struct Labels {
  // In alphabetical order. The label "." has any number of extents.
  std::map<char, Extents> extents;
  std::map<char, int> uses;
};

void ReadTerm(Site& site, absl::string_view term, size_t input,
              Labels& labels) {
  const bool has_ellipsis = term.find('.') != absl::string_view::npos;
  const size_t letters = term.size() - (has_ellipsis ? 1 : 0);
  if (has_ellipsis && site.AtLeast(input, letters) == nullptr) return;
  const Extents dims =
      has_ellipsis ? *site.dims(input) : site.Ranked(input, letters);
  auto next = dims.begin();
  for (const char label : term) {
    const size_t count = label == '.' ? dims.size() - letters : 1;
    Extents& known = labels.extents[label];
    known = site.Broadcast(known, Extents(next, next + count));
    next += count;
    ++labels.uses[label];
  }
}

void Einsum(Site& site) {
  site.output().dtype = site.SharedType(0, site.input_count());
  const absl::string_view given = site.node().String("equation");
  const std::string equation = absl::StrReplaceAll(
      absl::StrReplaceAll(given, {{" ", ""}}), {{"...", "."}, {".", "?"}});
  const size_t arrow = equation.find("->");
  const std::vector<std::string> terms =
      absl::StrSplit(equation.substr(0, arrow), ',');
  std::string output =
      arrow == std::string::npos ? "" : equation.substr(arrow + 2);
  const auto malformed = [&] {
    site.Fail("the equation ", Quote(given), " is malformed or does not fit ",
              site.input_count(), " inputs");
  };
  if (terms.size() != site.input_count() || !IsTerm(output)) return malformed();
  Labels labels;
  bool ellipsis_known = true;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!IsTerm(terms[i])) return malformed();
    ellipsis_known &=
        site.dims(i) != nullptr || terms[i].find('.') == std::string::npos;
    ReadTerm(site, terms[i], i, labels);
  }
  if (!ellipsis_known) return;
  if (arrow == std::string::npos) {
    for (const auto& [label, uses] : labels.uses) {
      if (label == '.' || uses == 1) output += label;
    }
  }
  Extents& result = site.output().dims.emplace();
  for (const char label : output) {
    if (label != '.' && labels.uses.erase(label) == 0) return malformed();
    const Extents& extents = labels.extents[label];
    result.insert(result.end(), extents.begin(), extents.end());
  }
}

}  // namespace

Extents MatrixProduct(Site& site, const Extents& a, const Extents& b) {
  site.Agree(a.back(), b.size() == 1 ? b.back() : b[b.size() - 2],
             kInnerExtents);
  const auto batch = [](const Extents& dims) {
    return dims.size() <= 2 ? Extents() : Extents(dims.begin(), dims.end() - 2);
  };
  Extents result = site.Broadcast(batch(a), batch(b));
  if (a.size() > 1) result.push_back(a[a.size() - 2]);
  if (b.size() > 1) result.push_back(b.back());
  return result;
}

Rules LinearAlgebraRules() {
  return {
      {"Det", Det},
      {"Einsum", Einsum},
      {"Gemm", Gemm},
      {"GroupedMatMul", GroupedMatMul},
      {"Linear", MatMul},
      {"MatMul", MatMul},
      {"MatMulInteger", MatMulInteger},
      {"QLinearMatMul", QLinearMatMul},
  };
}

}  // namespace loadstone::graph::ops
