#include "core/tensor/lazy_tensor.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "core/base/arithmetic.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/conversion.h"
#include "core/tensor/recipe.h"

namespace loadstone {
namespace {

// Releasing a recipe recurses through its sources, so this guards the stack. It
// leaves room for a view of the most steps allowed by default.
constexpr Limit kMaxDepth{"max-recipe-depth", 1200};
// Computations can share inputs, so their work could double with each step.
constexpr Limit kMaxElementCost{"max-element-cost", 100'000};
// A tile holds a granule at least, so this bounds a fill's scratch memory.
constexpr Limit kMaxGranule{"max-block-elements", 256 * 1024};
constexpr Limit kMaxKeptBytes{"max-kept-bytes", 16 * kMiB};

absl::StatusOr<RecipePtr> Finish(Recipe recipe, Shape shape) {
  if (recipe.depth() > kMaxDepth.value) {
    return Error(
        reason::kLimitExceeded, "the tensor is made by more than ",
        kMaxDepth.value, " nested operations (the limit ", kMaxDepth.name,
        "); export a result part of the way, and go on from that file");
  }
  recipe.set_shape(std::move(shape));
  return std::make_shared<const Recipe>(std::move(recipe));
}

absl::StatusOr<RecipePtr> Converted(const RecipePtr& source,
                                    Conversion::Kind kind, DataType to) {
  return Finish(Recipe::MakeConverted(source, {kind, source->dtype(), to}),
                source->shape());
}

std::vector<int64_t> RowMajorStrides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size());
  int64_t inner = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = inner;
    inner *= shape[i];
  }
  return strides;
}

absl::Status CheckAxis(const Shape& shape, int axis) {
  if (axis >= 0 && axis < shape.size()) return absl::OkStatus();
  return Error(reason::kStepNotApplicable, "the shape ", ShapeText(shape),
               " has no axis ", axis);
}

// Whether a selection that is not empty lies within `count` elements.
bool SelectionFits(const Shape& shape, absl::Span<const int64_t> strides,
                   int64_t offset, int64_t count) {
  std::optional<int64_t> last = offset;
  for (size_t i = 0; i < shape.size() && last.has_value(); ++i) {
    const std::optional<int64_t> reach =
        CheckedMultiply(shape[i] - 1, strides[i]);
    last = reach.has_value() ? CheckedAdd(*last, *reach) : std::nullopt;
  }
  return last.has_value() && *last < count;
}

absl::Status CheckJoinable(const LazyTensor& first, const LazyTensor& part,
                           int axis) {
  if (part.dtype() != first.dtype()) {
    return Error(reason::kStepNotApplicable, "the types ",
                 DataTypeName(first.dtype()), " and ",
                 DataTypeName(part.dtype()),
                 " cannot be joined; cast them to one type first");
  }
  bool matches = part.rank() == first.rank();
  for (int i = 0; matches && i < first.rank(); ++i) {
    matches = i == axis || part.shape()[i] == first.shape()[i];
  }
  if (matches) return absl::OkStatus();
  return Error(reason::kStepNotApplicable, "the shapes ",
               ShapeText(first.shape()), " and ", ShapeText(part.shape()),
               " cannot be joined along axis ", axis,
               "; they must agree on every other axis");
}

}  // namespace

LazyTensor::LazyTensor(RecipePtr recipe) : recipe_(std::move(recipe)) {}

absl::StatusOr<LazyTensor> LazyTensor::Stored(FilePtr file, uint64_t offset,
                                              DataType dtype, Shape shape) {
  ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  RETURN_IF_ERROR(file->CheckRange(offset, size));
  auto recipe = std::make_shared<Recipe>(
      dtype, *ElementCount(shape), Recipe::Stored{std::move(file), offset});
  recipe->set_shape(std::move(shape));
  return LazyTensor(std::move(recipe));
}

absl::StatusOr<LazyTensor> LazyTensor::FromBytes(std::string bytes,
                                                 DataType dtype, Shape shape) {
  ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  if (size != bytes.size()) {
    return Error(reason::kFileMalformed, "a tensor of type ",
                 DataTypeName(dtype), " and shape ", ShapeText(shape),
                 " takes ", size, " bytes, but ", bytes.size(), " are given");
  }
  return Stored(MakeMemoryFile("computed bytes", std::move(bytes)), 0, dtype,
                std::move(shape));
}

absl::StatusOr<LazyTensor> LazyTensor::Concat(
    absl::Span<const LazyTensor> parts, int axis) {
  if (parts.empty()) {
    return Error(reason::kStepNotApplicable, "there are no tensors to join");
  }
  const LazyTensor& first = parts.front();
  RETURN_IF_ERROR(CheckAxis(first.shape(), axis));
  Shape shape = first.shape();
  shape[axis] = 0;
  std::vector<RecipePtr> sources;
  for (const LazyTensor& part : parts) {
    RETURN_IF_ERROR(CheckJoinable(first, part, axis));
    shape[axis] += part.shape()[axis];
    if (!ElementCount(shape).ok()) {
      return Error(reason::kStepNotApplicable, "the size of the joined shape ",
                   ShapeText(shape), " overflows; join fewer tensors");
    }
    if (part.element_count() > 0) sources.push_back(part.recipe_);
  }
  const int64_t rows = *ElementCount(absl::MakeSpan(shape).first(axis));
  Recipe recipe = sources.empty() ? Recipe::Empty(first.dtype())
                                  : Recipe::MakeJoin(sources, rows);
  ASSIGN_OR_RETURN(RecipePtr made, Finish(std::move(recipe), std::move(shape)));
  return LazyTensor(std::move(made));
}

absl::StatusOr<LazyTensor> LazyTensor::Computed(
    std::shared_ptr<const Computation> computation, Shape shape) {
  const Computation::Description& matrix = computation->description();
  ASSIGN_OR_RETURN(const uint64_t size, ByteSize(matrix.dtype, shape));
  const int64_t count = *ElementCount(shape);
  if (CheckedMultiply(matrix.rows, matrix.columns) != count ||
      BitWidth(matrix.dtype) < 8 || matrix.granule_rows < 1 ||
      matrix.granule_columns < 1) {
    return absl::InternalError("a computation does not suit its shape");
  }
  RETURN_IF_ERROR(
      kMaxGranule.Check(std::min(matrix.granule_rows, matrix.rows) *
                            std::min(matrix.granule_columns, matrix.columns),
                        "the number of elements that are computed together"));
  RETURN_IF_ERROR(kMaxElementCost.Check(
      matrix.cost, "the number of operations for one element"));
  if (matrix.kept) {
    RETURN_IF_ERROR(
        kMaxKeptBytes.Check(size, "the size of a tensor's norms or scales"));
  }
  Recipe recipe = count == 0 ? Recipe::Empty(matrix.dtype)
                             : Recipe::MakeComputed(std::move(computation));
  RETURN_IF_ERROR(kMaxElementCost.Check(
      recipe.cost(), "the number of operations for one element"));
  ASSIGN_OR_RETURN(RecipePtr made, Finish(std::move(recipe), std::move(shape)));
  return LazyTensor(std::move(made));
}

DataType LazyTensor::dtype() const { return recipe_->dtype(); }

const Shape& LazyTensor::shape() const { return recipe_->shape(); }

int64_t LazyTensor::element_count() const { return recipe_->element_count(); }

uint64_t LazyTensor::size_bytes() const {
  return CeilDivide(element_count() * BitWidth(dtype()), 8);
}

absl::StatusOr<LazyTensor> LazyTensor::Strided(
    Shape shape, absl::Span<const int64_t> strides, int64_t offset) const {
  ASSIGN_OR_RETURN(const int64_t count, ElementCount(shape));
  bool valid = strides.size() == shape.size() && offset >= 0;
  for (const int64_t stride : strides) valid &= stride >= 0;
  if (!valid ||
      (count > 0 && !SelectionFits(shape, strides, offset, element_count()))) {
    return Error(reason::kFileMalformed, "the shape ", ShapeText(shape),
                 " with strides ", ShapeText(strides), " at offset ", offset,
                 " does not lie within the ", element_count(),
                 " elements of its storage");
  }
  Recipe recipe =
      count == 0
          ? Recipe::Empty(dtype())
          : Recipe::MakeStrided(recipe_, Box::Packing(shape, strides, offset));
  ASSIGN_OR_RETURN(RecipePtr made, Finish(std::move(recipe), std::move(shape)));
  return LazyTensor(std::move(made));
}

absl::StatusOr<LazyTensor> LazyTensor::Permute(
    absl::Span<const int> axes) const {
  const std::vector<int64_t> old_strides = RowMajorStrides(shape());
  std::vector<bool> used(rank());
  Shape new_shape;
  std::vector<int64_t> new_strides;
  for (const int axis : axes) {
    if (axis < 0 || axis >= rank() || used[axis]) break;
    used[axis] = true;
    new_shape.push_back(shape()[axis]);
    new_strides.push_back(old_strides[axis]);
  }
  if (axes.size() != rank() || new_shape.size() != rank()) {
    return Error(reason::kStepNotApplicable, "the axes ",
                 ShapeText(Shape(axes.begin(), axes.end())),
                 " must name each axis of the shape ", ShapeText(shape()),
                 " once");
  }
  return Strided(std::move(new_shape), new_strides, 0);
}

absl::StatusOr<LazyTensor> LazyTensor::Reshape(Shape shape) const {
  const absl::StatusOr<int64_t> count = ElementCount(shape);
  if (!count.ok() || *count != element_count()) {
    return Error(reason::kStepNotApplicable, "the ", element_count(),
                 " elements of the shape ", ShapeText(this->shape()),
                 " do not make the shape ", ShapeText(shape));
  }
  ASSIGN_OR_RETURN(RecipePtr made, Finish(*recipe_, std::move(shape)));
  return LazyTensor(std::move(made));
}

absl::StatusOr<LazyTensor> LazyTensor::Slice(int axis, int64_t start,
                                             int64_t stop) const {
  RETURN_IF_ERROR(CheckAxis(shape(), axis));
  if (start < 0 || start > stop || stop > shape()[axis]) {
    return Error(reason::kStepNotApplicable, "the range [", start, ", ", stop,
                 ") does not lie within axis ", axis, " of the shape ",
                 ShapeText(shape()));
  }
  const std::vector<int64_t> strides = RowMajorStrides(shape());
  Shape new_shape = shape();
  new_shape[axis] = stop - start;
  return Strided(std::move(new_shape), strides, start * strides[axis]);
}

absl::StatusOr<LazyTensor> LazyTensor::Cast(DataType dtype) const {
  if (dtype == this->dtype()) return *this;
  if (BitWidth(dtype) == 0 ||
      (KindOf(dtype) == TypeKind::kComplex) !=
          (KindOf(this->dtype()) == TypeKind::kComplex)) {
    return Error(reason::kStepNotApplicable, "the type ",
                 DataTypeName(this->dtype()), " cannot be cast to ",
                 DataTypeName(dtype),
                 "; casts go between real types, or between complex ones");
  }
  ASSIGN_OR_RETURN(RecipePtr made,
                   Converted(recipe_, Conversion::Kind::kCast, dtype));
  return LazyTensor(std::move(made));
}

absl::StatusOr<LazyTensor> LazyTensor::ByteSwapped() const {
  if (BitWidth(dtype()) <= 8) return *this;
  ASSIGN_OR_RETURN(RecipePtr made,
                   Converted(recipe_, Conversion::Kind::kByteSwap, dtype()));
  return LazyTensor(std::move(made));
}

absl::StatusOr<LazyTensor> LazyTensor::Conjugated() const {
  if (KindOf(dtype()) != TypeKind::kComplex) return *this;
  ASSIGN_OR_RETURN(RecipePtr made,
                   Converted(recipe_, Conversion::Kind::kConjugate, dtype()));
  return LazyTensor(std::move(made));
}

absl::StatusOr<LazyTensor> LazyTensor::Negated() const {
  if (BitWidth(dtype()) < (IsInteger(dtype()) ? 8 : 16)) {
    return Error(reason::kStepNotApplicable, "the type ", DataTypeName(dtype()),
                 " cannot be negated");
  }
  ASSIGN_OR_RETURN(RecipePtr made,
                   Converted(recipe_, Conversion::Kind::kNegate, dtype()));
  return LazyTensor(std::move(made));
}

bool LazyTensor::operator==(const LazyTensor& other) const {
  return shape() == other.shape() && *recipe_ == *other.recipe_;
}

size_t LazyTensor::Hash() const {
  return absl::HashOf(recipe_->hash(), shape());
}

}  // namespace loadstone
