#include "core/tensor/kernels/reductions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "core/tensor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/reductions.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loadstone::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

Moments MomentsOf(const double* values, size_t count) {
  constexpr hn::ScalableTag<double> kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  // The last vector is padded with infinity, which adds to nothing below.
  const size_t whole = count / kLanes * kLanes;
  double tail[kLanes];
  std::fill_n(tail, kLanes, kInfinite);
  std::copy(values + whole, values + count, tail);

  const auto infinity = hn::Set(kTag, kInfinite);
  const auto zero = hn::Zero(kTag);
  auto min = infinity;
  auto max = hn::Neg(infinity);
  auto sum = zero;
  Moments moments;
  for (size_t i = 0; i < count; i += kLanes) {
    const auto value = hn::LoadU(kTag, i < whole ? values + i : tail);
    const auto finite = hn::Lt(hn::Abs(value), infinity);
    moments.finite_count += hn::CountTrue(kTag, finite);
    moments.nan_count += hn::CountTrue(kTag, hn::IsNaN(value));
    moments.zero_count += hn::CountTrue(kTag, hn::Eq(value, zero));
    min = hn::Min(min, hn::IfThenElse(finite, value, infinity));
    max = hn::Max(max, hn::IfThenElse(finite, value, hn::Neg(infinity)));
    sum = hn::Add(sum, hn::IfThenElseZero(finite, value));
  }
  if (moments.finite_count == 0) return moments;
  moments.min = hn::GetLane(hn::MinOfLanes(kTag, min));
  moments.max = hn::GetLane(hn::MaxOfLanes(kTag, max));
  moments.mean = hn::GetLane(hn::SumOfLanes(kTag, sum)) /
                 static_cast<double>(moments.finite_count);

  const auto mean = hn::Set(kTag, moments.mean);
  auto squares = zero;
  for (size_t i = 0; i < count; i += kLanes) {
    const auto value = hn::LoadU(kTag, i < whole ? values + i : tail);
    const auto distance = hn::IfThenElseZero(hn::Lt(hn::Abs(value), infinity),
                                             hn::Sub(value, mean));
    squares = hn::Add(squares, hn::Mul(distance, distance));
  }
  moments.squared_deviations = hn::GetLane(hn::SumOfLanes(kTag, squares));
  return moments;
}

}  // namespace loadstone::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loadstone::kernels {
namespace {

// SplitMix64's output function.
uint64_t MixBits(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// An element is `Words` of them.
template <typename Word, int Words = 1>
void HashWords(const char* in, uint64_t* out, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    uint64_t hash = 0;
    for (int j = 0; j < Words; ++j, in += sizeof(Word)) {
      Word word;
      std::memcpy(&word, in, sizeof word);
      hash = MixBits(hash ^ word);
    }
    out[i] = hash;
  }
}

}  // namespace

HWY_EXPORT(MomentsOf);

Moments MomentsOf(const double* values, size_t count) {
  return HWY_DYNAMIC_DISPATCH(MomentsOf)(values, count);
}

void CountInBins(const double* values, size_t count, double min, double max,
                 uint64_t* bins, size_t bin_count) {
  // Halving keeps the range of any two doubles finite.
  const double half_range = max / 2 - min / 2;
  for (size_t i = 0; i < count; ++i) {
    if (!std::isfinite(values[i])) continue;
    const double share =
        half_range > 0 ? (values[i] / 2 - min / 2) / half_range : 0;
    const double bin = std::clamp(share, 0.0, 1.0) * bin_count;
    ++bins[std::min(static_cast<size_t>(bin), bin_count - 1)];
  }
}

void HashElements(size_t width, const char* in, uint64_t* out, size_t count) {
  switch (width) {
    case 1:
      return HashWords<uint8_t>(in, out, count);
    case 2:
      return HashWords<uint16_t>(in, out, count);
    case 4:
      return HashWords<uint32_t>(in, out, count);
    case 8:
      return HashWords<uint64_t>(in, out, count);
    default:
      return HashWords<uint64_t, 2>(in, out, count);
  }
}

}  // namespace loadstone::kernels
#endif
