#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/graph/infer/rules/rules.h"

namespace loadstone::graph::ops {
namespace {

// The axes that the attribute `axes` lists, or all.
std::optional<std::vector<size_t>> ChosenAxes(Site& site, size_t rank) {
  const absl::Span<const int64_t> axes = site.node().Ints("axes");
  return axes.empty() ? site.Axes(AllAxes(rank), rank) : site.Axes(axes, rank);
}

// Runtimes multiply in F32 or in F64, so both must give the same whole number.
Expr WholeNumber(double wide, float narrow) {
  constexpr double kMaxExtent = 0x1p55;
  if (wide >= kMaxExtent) return Expr::Overflow();
  if (!(wide >= 0) || std::floor(wide) != std::floor(narrow)) return {};
  return static_cast<int64_t>(wide);
}

Expr Scaled(const Expr& extent, double scale) {
  if (const std::optional<int64_t> number = extent.number()) {
    return WholeNumber(static_cast<double>(*number) * scale,
                       static_cast<float>(*number) * static_cast<float>(scale));
  }
  // Sixteenths of a small number multiply exactly.
  constexpr int64_t kParts = 16;
  constexpr double kMaxParts = 1024;
  const double parts = scale * kParts;
  if (parts != std::floor(parts) || parts > kMaxParts) return {};
  return FloorDivide(extent * static_cast<int64_t>(parts), kParts);
}

// `sizes` changed so that all of `from` is scaled alike.
Extents KeepAspectRatio(const Extents& from, const Extents& sizes,
                        bool not_larger) {
  Extents result(from.size());
  const std::optional<Shape> before = ToShape(from);
  const std::optional<Shape> after = ToShape(sizes);
  if (!before || !after) return result;
  double scale = not_larger ? INFINITY : 0;
  for (size_t i = 0; i < from.size(); ++i) {
    if ((*before)[i] == 0) return result;
    const double ratio =
        static_cast<double>((*after)[i]) / static_cast<double>((*before)[i]);
    scale = not_larger ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  for (size_t i = 0; i < from.size(); ++i) {
    result[i] = WholeNumber(scale * static_cast<double>((*before)[i]) + 0.5,
                            std::round(static_cast<float>(scale) *
                                       static_cast<float>((*before)[i])));
  }
  return result;
}

Extents ResizedBySizes(Site& site, const Extents& from, const Extents& sizes) {
  const absl::string_view policy =
      site.node().String("keep_aspect_ratio_policy", "stretch");
  if (sizes.size() != from.size()) {
    site.Fail("it has ", sizes.size(), " sizes for ", from.size(), " axes");
    return from;
  }
  if (policy == "stretch") return sizes;
  return KeepAspectRatio(from, sizes, policy == "not_larger");
}

Extents ResizedByScales(Site& site, const Extents& from,
                        const std::vector<double>& scales) {
  Extents result(from.size());
  if (scales.size() != from.size()) {
    site.Fail("it has ", scales.size(), " scales for ", from.size(), " axes");
    return result;
  }
  // The specification scales by the region's size here, and runtimes do not.
  const bool crops = site.node().String("coordinate_transformation_mode") ==
                     "tf_crop_and_resize";
  for (size_t i = 0; i < from.size(); ++i) {
    if (!(scales[i] > 0)) {
      site.Fail("its scale ", scales[i], " is not positive");
    } else if (!crops) {
      result[i] = Scaled(from[i], scales[i]);
    }
  }
  return result;
}

void Resize(Site& site) {
  const Extents* dims = site.dims(0);
  const std::optional<Extents> sizes = site.Integers(3);
  if (dims == nullptr) return;
  const auto axes = ChosenAxes(site, dims->size());
  if (!axes) return;
  Extents from;
  for (const size_t axis : *axes) from.push_back((*dims)[axis]);
  // An empty tensor stands for an absent one.
  const std::optional<std::vector<double>> scales = site.Reals(2);
  Extents to(from.size());
  if (sizes && !sizes->empty()) {
    to = ResizedBySizes(site, from, *sizes);
  } else if (scales && !scales->empty()) {
    to = ResizedByScales(site, from, *scales);
  } else if ((sizes || !site.Has(3)) && (scales || !site.Has(2))) {
    site.Fail("it needs either scales or sizes");
  }
  Extents& result = site.output().dims.emplace(*dims);
  for (size_t i = 0; i < to.size(); ++i) result[(*axes)[i]] = to[i];
}

void CenterCropPad(Site& site) {
  const Extents* dims = site.dims(0);
  if (dims == nullptr) return;
  const auto axes = ChosenAxes(site, dims->size());
  if (!axes) return;
  const Extents sizes = site.Integers(1).value_or(Extents(axes->size()));
  if (sizes.size() != axes->size()) {
    return site.Fail("it has ", sizes.size(), " sizes for ", axes->size(),
                     " axes");
  }
  Extents& result = site.output().dims.emplace(*dims);
  for (size_t i = 0; i < sizes.size(); ++i) result[(*axes)[i]] = sizes[i];
}

void GridSample(Site& site) {
  const Extents* known = site.AtLeast(0, 3);
  if (known == nullptr) known = site.AtLeast(1, 3);
  if (known == nullptr) return;
  const Extents x = site.Ranked(0, known->size());
  const Extents grid = site.Ranked(1, known->size());
  Extents result = {site.Agree(x[0], grid[0], "the batch sizes"), x[1]};
  result.insert(result.end(), grid.begin() + 1, grid.end() - 1);
  site.output().dims = result;
}

void AffineGrid(Site& site) {
  const Extents theta = site.Ranked(0, 3);
  const std::optional<Extents> size = site.Integers(1);
  if (!size) return;
  if (size->size() != 4 && size->size() != 5) {
    return site.Fail("the size ", ExtentsText(*size), " must have rank 4 or 5");
  }
  Extents& result = site.output().dims.emplace(1, theta[0]);
  result.insert(result.end(), size->begin() + 2, size->end());
  result.emplace_back(std::ssize(*size) - 2);
}

void Col2Im(Site& site) {
  const Extents x = site.Ranked(0, 3);
  const std::optional<Extents> image = site.Integers(1);
  const std::optional<Extents> block = site.Integers(2);
  if (!image) return;
  Extents result = {x[0], site.Share(x[1], block ? Product(*block) : Expr(),
                                     "the extent of axis 1")};
  result.insert(result.end(), image->begin(), image->end());
  site.output().dims = result;
}

void RoiAlign(Site& site) {
  site.output().dims = {site.Agree(site.Ranked(1, 2)[0], site.Ranked(2, 1)[0],
                                   "the numbers of regions and of indices"),
                        site.Ranked(0, 4)[1], site.Positive("output_height", 1),
                        site.Positive("output_width", 1)};
}

void MaxRoiPool(Site& site) {
  const absl::Span<const int64_t> pooled = site.node().Ints("pooled_shape");
  if (pooled.size() != 2) return site.Fail("'pooled_shape' needs 2 entries");
  site.output().dims = {site.Ranked(1, 2)[0], site.Ranked(0, 4)[1], pooled[0],
                        pooled[1]};
}

void NonMaxSuppression(Site& site) {
  site.SizeByData();
  site.output() = Fact::Tensor(DATA_TYPE_I64, Extents{Expr(), 3});
}

void ImageDecoder(Site& site) {
  site.SizeByData();
  const bool gray = site.node().String("pixel_format") == "Grayscale";
  site.output() =
      Fact::Tensor(DATA_TYPE_U8, Extents{Expr(), Expr(), gray ? 1 : 3});
}

}  // namespace

Rules ImageRules() {
  return {
      {"AffineGrid", AffineGrid},
      {"CenterCropPad", CenterCropPad},
      {"Col2Im", Col2Im},
      {"GridSample", GridSample},
      {"ImageDecoder", ImageDecoder},
      {"MaxRoiPool", MaxRoiPool},
      {"NonMaxSuppression", NonMaxSuppression},
      {"Resize", Resize},
      {"RoiAlign", RoiAlign},
  };
}

}  // namespace loadstone::graph::ops
