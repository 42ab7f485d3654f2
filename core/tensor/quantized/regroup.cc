#include "core/tensor/quantized/regroup.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/computation.h"
#include "core/tensor/quantized/row_codes.h"

namespace loadstone {
namespace {

using Part = Encoding::Part;
using Role = Encoding::Role;
using Members = absl::Span<const Encoding* const>;

template <typename... Parts>
absl::Status NotWhileQuantized(const Parts&... cause) {
  return Error(reason::kStepNotApplicable, cause...,
               "; put a Dequantize step first or, to take the stored codes "
               "alone, a Select step that excludes their scales");
}

// A group index that is made from stored ones, which it checks as it reads
// them: they must agree, and name a group from `first` up to `first + count`.
// It numbers those groups from `base`.
class GroupIndex : public Computation {
 public:
  static absl::StatusOr<LazyTensor> Make(absl::Span<const LazyTensor> indices,
                                         int64_t first, int64_t count,
                                         int64_t base) {
    Description matrix{
        .formula = absl::StrCat("group index ", first, " ", count, " ", base),
        .dtype = DATA_TYPE_I64,
        .rows = 1,
        .columns = indices[0].element_count()};
    for (const LazyTensor& index : indices) {
      ASSIGN_OR_RETURN(LazyTensor wide, index.Cast(DATA_TYPE_I64));
      matrix.inputs.push_back(std::move(wide));
    }
    ASSIGN_OR_RETURN(
        const LazyTensor made,
        LazyTensor::Computed(std::make_shared<const GroupIndex>(
                                 std::move(matrix), first, count, base),
                             indices[0].shape()));
    return made.Cast(indices[0].dtype());
  }

  GroupIndex(Description description, int64_t first, int64_t count,
             int64_t base)
      : Computation(std::move(description)),
        first_(first),
        count_(count),
        base_(base) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const int64_t length = description().columns;
    ASSIGN_OR_RETURN(int64_t* const groups,
                     memory.Read<int64_t>(input(0), length, tile));
    const size_t mark = memory.Mark();
    for (size_t i = 1; i < description().inputs.size(); ++i) {
      memory.Release(mark);
      ASSIGN_OR_RETURN(const int64_t* const others,
                       memory.Read<int64_t>(input(i), length, tile));
      if (!std::equal(groups, groups + tile.columns, others)) {
        return NotWhileQuantized(
            "weights whose g_idx differ were joined, and one g_idx cannot "
            "stand for both");
      }
    }
    for (int64_t i = 0; i < tile.columns; ++i) {
      if (groups[i] < first_ || groups[i] >= first_ + count_) {
        return GroupOutOfRange(groups[i], count_);
      }
      groups[i] += base_ - first_;
    }
    std::memcpy(out, groups, tile.columns * sizeof(int64_t));
    return absl::OkStatus();
  }

 private:
  const int64_t first_;
  const int64_t count_;
  const int64_t base_;
};

// Which of the part's own axes follows the weight's `axis`.
std::optional<int> AxisFollowing(const Part& part, int axis) {
  for (int i = 0; i < part.axes.size(); ++i) {
    if (part.axes[i].weight_axis == axis) return i;
  }
  return std::nullopt;
}

// How many elements along `axis` share a scale. 0 if scales do not follow it.
int64_t GroupSizeAlong(const Encoding& encoding, int axis) {
  for (const Part& part : encoding.parts) {
    const std::optional<int> own = AxisFollowing(part, axis);
    if (part.role == Role::kFactors && own) return part.axes[*own].block;
  }
  return 0;
}

// `shape` as a tensor like `stored`.
absl::StatusOr<LazyTensor> ShapeTensor(const Shape& shape,
                                       const LazyTensor& stored) {
  std::string bytes(reinterpret_cast<const char*>(shape.data()),
                    shape.size() * sizeof(int64_t));
  ASSIGN_OR_RETURN(const LazyTensor wide,
                   LazyTensor::FromBytes(std::move(bytes), DATA_TYPE_I64,
                                         {static_cast<int64_t>(shape.size())}));
  return wide.Cast(stored.dtype());
}

absl::Status CheckDivisible(const Encoding& encoding) {
  if (encoding.why_indivisible.empty()) return absl::OkStatus();
  return NotWhileQuantized(encoding.why_indivisible);
}

absl::Status CutsBlock(const Part& part, int64_t block, int axis,
                       int64_t place) {
  return NotWhileQuantized(Quote(part.name), " has blocks of ", block,
                           " elements along the weight's axis ", axis,
                           ", and element ", place, " lies within one");
}

// Whether they differ in nothing but their extents along `axis`.
absl::Status CheckAlike(const Encoding& first, const Encoding& other,
                        std::optional<int> axis) {
  const auto alike = [](const Part& a, const Part& b) {
    return a.role == b.role && a.tensor.dtype() == b.tensor.dtype() &&
           a.tensor.rank() == b.tensor.rank() && a.axes == b.axes;
  };
  const std::string both = absl::StrCat(Quote(first.parts[0].name), " and ",
                                        Quote(other.parts[0].name));
  if (first.scheme != other.scheme || first.variant != other.variant ||
      !absl::c_equal(first.parts, other.parts, alike)) {
    return NotWhileQuantized(both, " are not quantized in the same way");
  }
  Shape shape = other.shape;
  if (axis && shape.size() == first.shape.size()) {
    shape[*axis] = first.shape[*axis];
  }
  if (shape == first.shape) return absl::OkStatus();
  return Error(reason::kStepNotApplicable, both, " have the shapes ",
               ShapeText(first.shape), " and ", ShapeText(other.shape),
               "; change the axis or narrow the patterns");
}

std::vector<LazyTensor> TensorsOf(Members members, size_t part) {
  std::vector<LazyTensor> tensors;
  for (const Encoding* member : members) {
    tensors.push_back(member->parts[part].tensor);
  }
  return tensors;
}

absl::StatusOr<LazyTensor> Stacked(std::vector<LazyTensor> tensors) {
  for (LazyTensor& tensor : tensors) {
    Shape shape = tensor.shape();
    shape.insert(shape.begin(), 1);
    ASSIGN_OR_RETURN(tensor, tensor.Reshape(std::move(shape)));
  }
  return LazyTensor::Concat(tensors, 0);
}

// Joins part `index`, which has an axis `own` that follows the weights' `axis`.
absl::StatusOr<LazyTensor> JoinAlong(Members members, size_t index, int axis,
                                     int own) {
  std::vector<LazyTensor> tensors = TensorsOf(members, index);
  const Part& part = members[0]->parts[index];
  const int64_t group_size = GroupSizeAlong(*members[0], axis);
  int64_t place = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    if (place % part.axes[own].block != 0) {
      return CutsBlock(part, part.axes[own].block, axis, place);
    }
    const int64_t extent = members[i]->shape[axis];
    if (part.role == Role::kGroupIndex && group_size != 0) {
      ASSIGN_OR_RETURN(
          tensors[i],
          GroupIndex::Make({tensors[i]}, 0, CeilDivide(extent, group_size),
                           place / group_size));
    }
    place += extent;
  }
  return LazyTensor::Concat(tensors, own);
}

// Whether part `index` has the shape [1], in matrices of one height.
bool HasOneForEachOfEqualMatrices(Members members, size_t index) {
  const Shape& shape = members[0]->shape;
  return shape.size() == 2 &&
         members[0]->parts[index].tensor.shape() == Shape{1} &&
         absl::c_all_of(members, [&](const Encoding* member) {
           return member->shape[0] == shape[0];
         });
}

// The part's own axis along which the members' factors can be listed, if each
// holds for all of its member's `axis`.
std::optional<int> AxisToListAlong(const Encoding& member, const Part& part,
                                   int axis) {
  const Shape& shape = part.tensor.shape();
  const int own = shape == Shape{1} ? 0 : axis;
  const bool has_index = absl::c_any_of(member.parts, [](const Part& each) {
    return each.role == Role::kGroupIndex;
  });
  if (part.role != Role::kFactors || has_index || own >= part.axes.size() ||
      shape[own] != 1 || part.axes[own] != Encoding::Axis{}) {
    return std::nullopt;
  }
  return own;
}

// For a join that no axes of parts can describe.
absl::Status DecodeMemberwise(Members members, int axis, Encoding& joined) {
  std::vector<LazyTensor> plain;
  for (const Encoding* member : members) {
    ASSIGN_OR_RETURN(LazyTensor weight, member->decode(*member));
    plain.push_back(std::move(weight));
  }
  ASSIGN_OR_RETURN(LazyTensor weights, LazyTensor::Concat(plain, axis));
  joined.decode = [weights](const Encoding&) { return weights; };
  joined.why_indivisible =
      "it has a scale for each of the weights that were joined, which can be "
      "cut only before that";
  return absl::OkStatus();
}

// Joins, along the first axis, factors that each hold for a whole member.
absl::Status SpreadFactors(Members members, size_t index, Part& joined) {
  std::vector<LazyTensor> tensors = TensorsOf(members, index);
  const Shape& shape = members[0]->shape;
  if (HasOneForEachOfEqualMatrices(members, index)) {
    // Loaders of fused weights take one such scale for each member.
    joined.axes = {{0, std::max<int64_t>(shape[0], 1), 1}};
  } else {
    joined.axes.assign(shape.size(), {});
    joined.axes[0] = {0, 1, 1, true};
    for (size_t i = 0; i < members.size(); ++i) {
      Shape spread(shape.size(), 1);
      spread[0] = members[i]->shape[0];
      ASSIGN_OR_RETURN(tensors[i],
                       tensors[i].Strided(spread, Shape(shape.size(), 0), 0));
    }
  }
  ASSIGN_OR_RETURN(joined.tensor, LazyTensor::Concat(tensors, 0));
  return absl::OkStatus();
}

absl::Status JoinPart(Members members, size_t index, int axis,
                      bool lists_scales, Encoding& joined) {
  Part& part = joined.parts[index];
  const std::vector<LazyTensor> tensors = TensorsOf(members, index);
  const bool are_same = absl::c_count(tensors, part.tensor) == tensors.size();
  if (const std::optional<int> own = AxisFollowing(part, axis)) {
    ASSIGN_OR_RETURN(part.tensor, JoinAlong(members, index, axis, *own));
  } else if (part.role == Role::kShape) {
    ASSIGN_OR_RETURN(part.tensor, ShapeTensor(joined.shape, part.tensor));
  } else if (const auto along = AxisToListAlong(joined, part, axis);
             lists_scales && along.has_value()) {
    if (axis == 0 && HasOneForEachOfEqualMatrices(members, index)) {
      return SpreadFactors(members, index, part);
    }
    ASSIGN_OR_RETURN(part.tensor, LazyTensor::Concat(tensors, *along));
    return DecodeMemberwise(members, axis, joined);
  } else if (are_same || part.role == Role::kTable) {
    // Tables follow from the scheme and its variant.
  } else if (part.role == Role::kActivationScale) {
    ASSIGN_OR_RETURN(part.tensor, part.tensor.rank() == 0
                                      ? Stacked(tensors)
                                      : LazyTensor::Concat(tensors, 0));
  } else if (part.role == Role::kGroupIndex) {
    ASSIGN_OR_RETURN(part.tensor, GroupIndex::Make(tensors, 0, INT32_MAX, 0));
  } else if (part.role == Role::kFactors && axis == 0 &&
             part.tensor.element_count() == 1 &&
             absl::c_count(part.axes, Encoding::Axis{}) == part.axes.size()) {
    return SpreadFactors(members, index, part);
  } else {
    return NotWhileQuantized(Quote(part.name), " holds for all of axis ", axis,
                             ", and each weight has its own");
  }
  return absl::OkStatus();
}

void SwapLastAxes(Encoding& encoding) {
  const int last = static_cast<int>(encoding.shape.size()) - 1;
  std::swap(encoding.shape[last - 1], encoding.shape[last]);
  for (Part& part : encoding.parts) {
    for (Encoding::Axis& axis : part.axes) {
      if (axis.weight_axis >= last - 1) {
        axis.weight_axis = 2 * last - 1 - axis.weight_axis;
      }
    }
  }
}

}  // namespace

absl::StatusOr<Encoding> CutEncoding(const Encoding& whole, int axis,
                                     int64_t start, int64_t stop) {
  const int64_t extent = whole.shape[axis];
  if (start == 0 && stop == extent) return whole;
  RETURN_IF_ERROR(CheckDivisible(whole));
  Encoding cut = whole;
  cut.shape[axis] = stop - start;
  for (Part& part : cut.parts) {
    if (part.role == Role::kShape) {
      ASSIGN_OR_RETURN(part.tensor, ShapeTensor(cut.shape, part.tensor));
    }
    const std::optional<int> own = AxisFollowing(part, axis);
    if (!own.has_value()) continue;
    const auto [_, block, length, shared] = part.axes[*own];
    const bool within_one = start < stop && start / block == (stop - 1) / block;
    if (start % block != 0 && !(shared && within_one)) {
      return CutsBlock(part, block, axis, start);
    }
    if (stop % block != 0 && stop != extent && !shared) {
      return CutsBlock(part, block, axis, stop);
    }
    const int64_t end = std::min<int64_t>(CeilDivide(stop, block) * length,
                                          part.tensor.shape()[*own]);
    ASSIGN_OR_RETURN(part.tensor,
                     part.tensor.Slice(*own, start / block * length, end));
    const int64_t group_size = GroupSizeAlong(whole, axis);
    if (part.role == Role::kGroupIndex && group_size != 0) {
      ASSIGN_OR_RETURN(
          part.tensor,
          GroupIndex::Make({part.tensor}, start / group_size,
                           CeilDivide(stop - start, group_size), 0));
    }
  }
  return cut;
}

absl::StatusOr<Encoding> JoinEncodings(Members members, int axis,
                                       bool lists_scales) {
  Encoding joined = *members[0];
  if (members.size() == 1) return joined;
  joined.shape[axis] = 0;
  for (const Encoding* member : members) {
    RETURN_IF_ERROR(CheckDivisible(*member));
    RETURN_IF_ERROR(CheckAlike(*members[0], *member, axis));
    joined.shape[axis] += member->shape[axis];
    RETURN_IF_ERROR(ElementCount(joined.shape).status());
  }
  for (size_t i = 0; i < joined.parts.size(); ++i) {
    RETURN_IF_ERROR(JoinPart(members, i, axis, lists_scales, joined));
  }
  return joined;
}

absl::StatusOr<Encoding> StackEncodings(Members members) {
  std::vector<LazyTensor> plain;
  for (const Encoding* member : members) {
    RETURN_IF_ERROR(CheckAlike(*members[0], *member, std::nullopt));
    ASSIGN_OR_RETURN(LazyTensor weight, member->decode(*member));
    plain.push_back(std::move(weight));
  }
  Encoding stack = *members[0];
  for (size_t i = 0; i < stack.parts.size(); ++i) {
    Part& part = stack.parts[i];
    part.axes.resize(part.tensor.rank());
    ASSIGN_OR_RETURN(part.tensor, Stacked(TensorsOf(members, i)));
    for (Encoding::Axis& axis : part.axes) {
      if (axis.weight_axis != Encoding::Axis::kNone) ++axis.weight_axis;
    }
    part.axes.insert(part.axes.begin(), {.weight_axis = 0});
  }
  ASSIGN_OR_RETURN(LazyTensor weights, Stacked(std::move(plain)));
  stack.shape = weights.shape();
  stack.decode = [weights](const Encoding&) { return weights; };
  stack.why_indivisible =
      "it is a stack of quantized weights, which can be cut only before they "
      "are stacked";
  return stack;
}

Encoding TransposeEncoding(Encoding encoding) {
  SwapLastAxes(encoding);
  absl::StrAppend(&encoding.variant, " transposed");
  encoding.decode = [decode = std::move(encoding.decode)](
                        Encoding stored) -> absl::StatusOr<LazyTensor> {
    SwapLastAxes(stored);
    ASSIGN_OR_RETURN(const LazyTensor weight, decode(stored));
    std::vector<int> axes(weight.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[axes.size() - 2], axes.back());
    return weight.Permute(axes);
  };
  return encoding;
}

}  // namespace loadstone
