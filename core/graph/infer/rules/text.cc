#include <cstdint>

#include "absl/algorithm/container.h"
#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

void StringNormalizer(Site& site) {
  site.SizeByData();
  const Extents* dims = site.AtLeast(0, 1);
  if (dims == nullptr) return;
  Expr& count = site.output().dims.emplace(*dims).back();
  // If no word is left, one empty string is.
  count = site.node().Strings("stopwords").empty() ? Max(count, 1) : Expr();
}

void StringSplit(Site& site) {
  site.SizeByData();
  site.output(1) = Fact::Tensor(DATA_TYPE_I64, site.input(0).dims);
  if (const Extents* dims = site.dims(0)) {
    site.output(0).dims.emplace(*dims).emplace_back();
  }
}

void TfIdfVectorizer(Site& site) {
  site.output().dtype = DATA_TYPE_F32;
  const absl::Span<const int64_t> places = site.node().Ints("ngram_indexes");
  if (places.empty()) return site.Fail("'ngram_indexes' is empty");
  if (const Extents* dims = site.AtLeast(0, 1)) {
    site.output().dims.emplace(*dims).back() =
        Expr(*absl::c_max_element(places)) + 1;
  }
}

}  // namespace

Rules TextRules() {
  return {
      {"StringNormalizer", StringNormalizer},
      {"StringSplit", StringSplit},
      {"TfIdfVectorizer", TfIdfVectorizer},
  };
}

}  // namespace loadstone::graph::ops
