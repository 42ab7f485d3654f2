#include "core/tensor/kernels/low_rank.h"

#include <algorithm>
#include <cstddef>

#include "core/tensor/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/low_rank.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loadstone::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Works on `Rows` rows and two vectors of columns at a time. Their sums stay in
// registers, and each lane has a column of its own, so the order of the terms
// does not depend on the vectors' width.
template <size_t Rows, typename T>
HWY_INLINE void AddPanel(const T* left, const T* panel, size_t rank, T scale,
                         T* sums, size_t stride) {
  constexpr hn::CappedTag<T, kPanelColumns / 2> kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  for (size_t column = 0; column < kPanelColumns; column += 2 * kLanes) {
    decltype(hn::Zero(kTag)) totals[2 * Rows];
#pragma GCC unroll 8
    for (size_t i = 0; i < 2 * Rows; ++i) totals[i] = hn::Zero(kTag);
    for (size_t k = 0; k < rank; ++k) {
      const T* const right = panel + k * kPanelColumns + column;
      const auto low = hn::LoadU(kTag, right);
      const auto high = hn::LoadU(kTag, right + kLanes);
#pragma GCC unroll 4
      for (size_t row = 0; row < Rows; ++row) {
        const auto factor = hn::Set(kTag, left[row * rank + k]);
        totals[2 * row] = hn::Add(totals[2 * row], hn::Mul(factor, low));
        totals[2 * row + 1] =
            hn::Add(totals[2 * row + 1], hn::Mul(factor, high));
      }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 2 * Rows; ++i) {
      T* const place = sums + i / 2 * stride + column + i % 2 * kLanes;
      const auto delta = hn::Mul(totals[i], hn::Set(kTag, scale));
      hn::StoreU(hn::Add(hn::LoadU(kTag, place), delta), kTag, place);
    }
  }
}

template <size_t Rows, typename T>
HWY_INLINE void AddProductRows(const LowRankProduct<T>& product, size_t row,
                               T* sums, size_t stride) {
  const size_t rank = product.rank;
  const T* const left = product.left + row * rank;
  sums += row * stride;
  const size_t whole = product.columns / kPanelColumns * kPanelColumns;
  for (size_t column = 0; column < whole; column += kPanelColumns) {
    AddPanel<Rows>(left, product.right_panels + column * rank, rank,
                   product.scale, sums + column, stride);
  }
  const size_t rest = product.columns - whole;
  if (rest == 0) return;
  T edge[Rows * kPanelColumns] = {};
  for (size_t i = 0; i < Rows; ++i)
    std::copy_n(sums + i * stride + whole, rest, edge + i * kPanelColumns);
  AddPanel<Rows>(left, product.right_panels + whole * rank, rank, product.scale,
                 edge, kPanelColumns);
  for (size_t i = 0; i < Rows; ++i)
    std::copy_n(edge + i * kPanelColumns, rest, sums + i * stride + whole);
}

template <typename T>
HWY_INLINE void AddWholeProduct(const LowRankProduct<T>& product, T* sums,
                                size_t stride) {
  size_t row = 0;
  for (; row + 4 <= product.rows; row += 4)
    AddProductRows<4>(product, row, sums, stride);
  for (; row < product.rows; ++row)
    AddProductRows<1>(product, row, sums, stride);
}

void AddFloatProduct(const LowRankProduct<float>& product, float* sums,
                     size_t stride) {
  AddWholeProduct(product, sums, stride);
}

void AddDoubleProduct(const LowRankProduct<double>& product, double* sums,
                      size_t stride) {
  AddWholeProduct(product, sums, stride);
}

}  // namespace loadstone::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loadstone::kernels {

HWY_EXPORT(AddFloatProduct);
HWY_EXPORT(AddDoubleProduct);

void AddProduct(const LowRankProduct<float>& product, float* sums,
                size_t stride) {
  HWY_DYNAMIC_DISPATCH(AddFloatProduct)(product, sums, stride);
}

void AddProduct(const LowRankProduct<double>& product, double* sums,
                size_t stride) {
  HWY_DYNAMIC_DISPATCH(AddDoubleProduct)(product, sums, stride);
}

template <typename T>
void AddSquares(const T* values, size_t rows, size_t channels, size_t run,
                double* sums) {
  const auto square = [](double value) { return value * value; };
  for (size_t row = 0; row < rows; ++row) {
    for (size_t channel = 0; channel < channels; ++channel, values += run) {
      // Four sums, so that no addition waits for the one before.
      double parts[4] = {};
      size_t i = 0;
      for (; i + 4 <= run; i += 4) {
        parts[0] += square(values[i]);
        parts[1] += square(values[i + 1]);
        parts[2] += square(values[i + 2]);
        parts[3] += square(values[i + 3]);
      }
      for (; i < run; ++i) parts[0] += square(values[i]);
      sums[channel] += (parts[0] + parts[1]) + (parts[2] + parts[3]);
    }
  }
}

template <typename T>
void AddElements(const T* terms, size_t count, T* sums) {
  for (size_t i = 0; i < count; ++i) sums[i] += terms[i];
}

template <typename T>
void MultiplyElements(const T* factors, size_t count, T* values) {
  for (size_t i = 0; i < count; ++i) values[i] *= factors[i];
}

template <typename T>
void MultiplyAll(T factor, size_t count, T* values) {
  for (size_t i = 0; i < count; ++i) values[i] *= factor;
}

template void AddSquares(const float*, size_t, size_t, size_t, double*);
template void AddSquares(const double*, size_t, size_t, size_t, double*);
template void AddElements(const float*, size_t, float*);
template void AddElements(const double*, size_t, double*);
template void MultiplyElements(const float*, size_t, float*);
template void MultiplyElements(const double*, size_t, double*);
template void MultiplyAll(float, size_t, float*);
template void MultiplyAll(double, size_t, double*);

}  // namespace loadstone::kernels
#endif
