#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/codegen/burn/emitters/operators.h"
#include "core/codegen/burn/emitters/window.h"

namespace loadstone::burn {

namespace {

void AffineGrid(Emitter& e) {
  const Term theta = e.Tensor(0, kFloat);
  const Term size = e.Numbers(1, DATA_TYPE_I64);
  const bool aligned = e.Flag("align_corners");
  REQUIRE(e, theta.rank() == 3 && (size.dims[0] == 4 || size.dims[0] == 5),
          "it needs a matrix for each sample, and a size of rank 4 or 5");
  e.Output(Cast(Widen(theta)
                    .Then("ops::affine_grid($0, $1, $2)", size, aligned)
                    .Ranked(size.dims[0]),
                theta.dtype));
}

void Col2Im(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term image = e.Numbers(1, DATA_TYPE_I64);
  const Term block = e.Numbers(2, DATA_TYPE_I64);
  REQUIRE(e, x.rank() == 3 && image.dims == block.dims && image.dims[0] > 0,
          "it needs columns of rank 3, and an image and a block of one rank");
  const int rank = image.dims[0];
  const std::vector<int64_t> strides = ReadExtents(e, "strides", rank, 1);
  const std::vector<int64_t> dilations = ReadExtents(e, "dilations", rank, 1);
  const std::vector<int64_t> pads = ReadExtents(e, "pads", 2 * rank, 0);
  RETURN_IF_REFUSED(e);
  std::vector<std::string> settings(rank);
  for (int i = 0; i < rank; ++i) {
    settings[i] = Code("[$0, $1, $2, $3]", strides[i], dilations[i], pads[i],
                       pads[rank + i]);
  }
  e.Output(Cast(Widen(x)
                    .Then("ops::columns_to_image::<B, $1, $2>($0, $3, $4, $5)",
                          rank + 2, rank, image, block, settings)
                    .Ranked(rank + 2),
                x.dtype));
}

void DeformConv(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term weight = e.TensorLike(1, x, 4);
  const Term offset = e.TensorLike(2, x, 4);
  const std::optional<Term> bias = e.OptionalLike(3, x, 1);
  const std::optional<Term> mask = e.OptionalLike(4, x, 4);
  // Burn takes the kernel from the weight, which inference has held it against.
  e.Accept("kernel_shape");
  const std::vector<int64_t> strides = ReadExtents(e, "strides", 2, 1);
  const std::vector<int64_t> dilations = ReadExtents(e, "dilations", 2, 1);
  std::vector<int64_t> pads = ReadExtents(e, "pads", 4, 0);
  const int64_t groups = e.Count("group");
  const int64_t offset_groups = e.Count("offset_group");
  REQUIRE(e, x.rank() == 4, "only two spatial axes are supported");
  REQUIRE(e, pads[0] == pads[2] && pads[1] == pads[3],
          "only equal pads on both sides are supported");
  pads.resize(2);
  const std::string options =
      Code("DeformConvOptions::new($0, $1, $2, $3, $4)", strides, pads,
           dilations, groups, offset_groups);
  e.Output(Cast(Widen(x).Then("module::deform_conv2d($0, $1, $2, $3, $4, $5)",
                              Widen(offset), Widen(weight), Widen(mask),
                              Widen(bias), options),
                x.dtype));
}

void RoiAlign(Emitter& e) {
  const Term x = e.Tensor(0, kFloat);
  const Term regions = e.TensorLike(1, x, 2);
  const Term owners = e.Tensor(2, kInt);
  const std::vector<int64_t> bins = {e.Count("output_height"),
                                     e.Count("output_width")};
  const int64_t samples = e.Count("sampling_ratio", 0);
  const std::string half_pixels =
      e.Choose("coordinate_transformation_mode",
               {{"half_pixel", "true"}, {"output_half_pixel", "false"}});
  REQUIRE(e, e.String("mode") == "avg", "only the mode avg is supported");
  REQUIRE(e, x.dtype == DATA_TYPE_F32, "only F32 is supported");
  REQUIRE(e, x.rank() == 4 && owners.rank() == 1,
          "it needs images of rank 4 and a list of indices");
  e.Output(x.Then("ops::roi_align($0, $1, $2, $3, $4, $5, $6)", regions, owners,
                  bins, samples,
                  FloatLiteral(e.Float("spatial_scale"), DATA_TYPE_F32),
                  half_pixels));
}

void TensorScatter(Emitter& e) {
  const Term cache = e.Tensor(0, kNumber);
  const Term update = e.TensorLike(1, cache, cache.rank());
  std::optional<Term> starts;
  if (e.Has(2)) starts = e.Tensor(2, kInt);
  const int axis = e.Axis(e.Int("axis"), cache.rank());
  const std::string circular =
      e.Choose("mode", {{"linear", "false"}, {"circular", "true"}});
  REQUIRE(e, axis > 0, "the sequence axis cannot be the batch axis");
  REQUIRE(e, !starts || starts->rank() == 1, "the indices must be a list");
  e.Output(cache.Then("ops::update_cache($0, $1, $2, $3, $4)", update, starts,
                      axis, circular));
}

}  // namespace

std::vector<Operator> PlacementOperators() {
  return {{"AffineGrid", AffineGrid},
          {"Col2Im", Col2Im},
          {"DeformConv", DeformConv},
          {"RoiAlign", RoiAlign},
          {"TensorScatter", TensorScatter}};
}

}  // namespace loadstone::burn
