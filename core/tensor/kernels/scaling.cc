#include "core/tensor/kernels/scaling.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "core/tensor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/scaling.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loadstone::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

namespace {

// Replaces each vector of the values with what `change` makes of it.
template <typename T, typename Change>
HWY_INLINE void ChangeInPlace(T* values, size_t count, Change change) {
  constexpr hn::ScalableTag<T> kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  const auto nan = hn::Set(kTag, std::numeric_limits<T>::quiet_NaN());
  const size_t whole = count / kLanes * kLanes;
  T tail[kLanes] = {};
  std::copy(values + whole, values + count, tail);
  for (size_t i = 0; i < count; i += kLanes) {
    T* const lanes = i < whole ? values + i : tail;
    const auto result = change(hn::LoadU(kTag, lanes));
    hn::StoreU(hn::IfThenElse(hn::IsNaN(result), nan, result), kTag, lanes);
  }
  std::copy_n(tail, count - whole, values + whole);
}

template <typename T>
HWY_INLINE void MultiplyThenAdd(T* values, size_t count, T factor, T offset) {
  ChangeInPlace(values, count, [factor, offset](auto lanes) HWY_ATTR {
    const hn::ScalableTag<T> tag;
    return hn::Add(hn::Mul(lanes, hn::Set(tag, factor)), hn::Set(tag, offset));
  });
}

}  // namespace

void ScaleSingles(float* values, size_t count, float factor, float offset) {
  MultiplyThenAdd(values, count, factor, offset);
}

void ScaleDoubles(double* values, size_t count, double factor, double offset) {
  MultiplyThenAdd(values, count, factor, offset);
}

void DivideBy(float* values, size_t count, float divisor) {
  ChangeInPlace(values, count, [divisor](auto lanes) HWY_ATTR {
    return hn::Div(lanes, hn::Set(hn::ScalableTag<float>(), divisor));
  });
}

// Magnitudes are ordered as their bits are, with NaN above infinity.
float LargestMagnitude(const float* values, size_t count, float least) {
  constexpr hn::ScalableTag<float> kTag;
  constexpr hn::RebindToSigned<decltype(kTag)> kIntegers;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  constexpr int32_t kAllButSign = 0x7fffffff;
  constexpr int32_t kInfiniteBits = 0x7f800000;
  auto largest_lanes = hn::Set(kIntegers, std::bit_cast<int32_t>(least));
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto bits = hn::BitCast(kIntegers, hn::LoadU(kTag, values + i));
    largest_lanes =
        hn::Max(largest_lanes, hn::And(bits, hn::Set(kIntegers, kAllButSign)));
  }
  int32_t largest = hn::GetLane(hn::MaxOfLanes(kIntegers, largest_lanes));
  for (; i < count; ++i) {
    largest =
        std::max(largest, std::bit_cast<int32_t>(values[i]) & kAllButSign);
  }
  return largest > kInfiniteBits ? std::numeric_limits<float>::quiet_NaN()
                                 : std::bit_cast<float>(largest);
}

}  // namespace loadstone::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loadstone::kernels {

HWY_EXPORT(ScaleSingles);
HWY_EXPORT(ScaleDoubles);
HWY_EXPORT(DivideBy);
HWY_EXPORT(LargestMagnitude);

void ScaleAndOffset(float* values, size_t count, float factor, float offset) {
  HWY_DYNAMIC_DISPATCH(ScaleSingles)(values, count, factor, offset);
}

void ScaleAndOffset(double* values, size_t count, double factor,
                    double offset) {
  HWY_DYNAMIC_DISPATCH(ScaleDoubles)(values, count, factor, offset);
}

void DivideBy(float* values, size_t count, float divisor) {
  HWY_DYNAMIC_DISPATCH(DivideBy)(values, count, divisor);
}

float LargestMagnitude(const float* values, size_t count, float least) {
  return HWY_DYNAMIC_DISPATCH(LargestMagnitude)(values, count, least);
}

}  // namespace loadstone::kernels
#endif
