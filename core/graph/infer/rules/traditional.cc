#include <cstdint>
#include <memory>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// The operators of the domain ai.onnx.ml.

// The number of samples in input 0, which is one sample or a row for each.
Expr Samples(const Site& site) {
  const Extents* dims = site.dims(0);
  if (dims == nullptr || dims->empty()) return {};
  return dims->size() == 1 ? 1 : dims->front();
}

DataType LabelType(const Node& node) {
  return node.Strings("classlabels_strings").empty() ? DATA_TYPE_I64
                                                     : DATA_TYPE_STRING;
}

void ToFloats(Site& site) {
  site.output() = Fact::Tensor(DATA_TYPE_F32, site.input(0).dims);
}

void ArrayFeatureExtractor(Site& site) {
  const Extents* dims = site.AtLeast(0, 1);
  // Runtimes give a vector a batch axis, which the specification does not.
  if (dims == nullptr || dims->size() == 1) return;
  site.output().dims.emplace(*dims).back() =
      site.dims(1) != nullptr ? Product(*site.dims(1)) : Expr();
}

void CategoryMapper(Site& site) {
  KeepShape(site);
  if (site.dtype(0) == DATA_TYPE_UNSPECIFIED) return;
  site.output().dtype =
      site.dtype(0) == DATA_TYPE_STRING ? DATA_TYPE_I64 : DATA_TYPE_STRING;
}

void LabelEncoder(Site& site) {
  const Node& node = site.node();
  DataType dtype = DATA_TYPE_UNSPECIFIED;
  if (node.Has("values_int64s")) dtype = DATA_TYPE_I64;
  if (node.Has("values_floats")) dtype = DATA_TYPE_F32;
  if (node.Has("values_strings")) dtype = DATA_TYPE_STRING;
  if (const auto* values = node.Find<Constant>("values_tensor")) {
    dtype = values->dtype();
  }
  site.output() = Fact::Tensor(dtype, site.input(0).dims);
}

void OneHotEncoder(Site& site) {
  ToFloats(site);
  if (site.dims(0) == nullptr) return;
  site.output().dims->emplace_back(
      std::ssize(site.node().Ints("cats_int64s")) +
      std::ssize(site.node().Strings("cats_strings")));
}

void FeatureVectorizer(Site& site) {
  const absl::Span<const int64_t> widths = site.node().Ints("inputdimensions");
  site.output() = Fact::Tensor(
      DATA_TYPE_F32,
      Extents{Samples(site), Sum(Extents(widths.begin(), widths.end()))});
}

void DictVectorizer(Site& site) {
  const Fact& map = site.input(0);
  site.output() =
      Fact::Tensor(map.element ? map.element->dtype : DATA_TYPE_UNSPECIFIED);
}

void CastMap(Site& site) {
  const absl::string_view to = site.node().String("cast_to");
  site.output().dtype = DATA_TYPE_F32;
  if (to == "TO_INT64") site.output().dtype = DATA_TYPE_I64;
  if (to == "TO_STRING") site.output().dtype = DATA_TYPE_STRING;
}

// How many scores a sample gets depends on the model's kind and contents.
void Classifier(Site& site) {
  site.output(0) =
      Fact::Tensor(LabelType(site.node()), Extents(1, Samples(site)));
  site.output(1) = Fact::Tensor(DATA_TYPE_F32, Extents{Samples(site), Expr()});
}

void Regress(Site& site, DataType dtype, int64_t targets) {
  site.output() = Fact::Tensor(
      dtype, Extents{Samples(site), targets > 0 ? Expr(targets) : Expr()});
}

void LinearRegressor(Site& site) {
  Regress(site, DATA_TYPE_F32, site.node().Int("targets"));
}

void SvmRegressor(Site& site) { Regress(site, DATA_TYPE_F32, 1); }

void TreeEnsembleRegressor(Site& site) {
  Regress(site, DATA_TYPE_F32, site.node().Int("n_targets"));
}

void TreeEnsemble(Site& site) {
  Regress(site, site.dtype(0), site.node().Int("n_targets"));
}

void ZipMap(Site& site) {
  const Fact map{
      .kind = Type::Kind::kMap,
      .dtype = LabelType(site.node()),
      .element = std::make_shared<const Fact>(Fact::Tensor(DATA_TYPE_F32))};
  site.output() = Fact::Sequence(map, Samples(site));
}

}  // namespace

Rules TraditionalRules() {
  return {
      {"ArrayFeatureExtractor", ArrayFeatureExtractor},
      {"Binarizer", KeepShape},
      {.op_type = "CastMap", .apply = CastMap, .takes_containers = true},
      {"CategoryMapper", CategoryMapper},
      {.op_type = "DictVectorizer",
       .apply = DictVectorizer,
       .takes_containers = true},
      {"FeatureVectorizer", FeatureVectorizer},
      {"Imputer", KeepShape},
      {"LabelEncoder", LabelEncoder},
      {"LinearClassifier", Classifier},
      {"LinearRegressor", LinearRegressor},
      {"Normalizer", ToFloats},
      {"OneHotEncoder", OneHotEncoder},
      {"Scaler", ToFloats},
      {"SVMClassifier", Classifier},
      {"SVMRegressor", SvmRegressor},
      {"TreeEnsemble", TreeEnsemble},
      {"TreeEnsembleClassifier", Classifier},
      {"TreeEnsembleRegressor", TreeEnsembleRegressor},
      {"ZipMap", ZipMap},
  };
}

}  // namespace loadstone::graph::ops
