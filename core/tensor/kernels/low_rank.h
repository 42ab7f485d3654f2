#ifndef LOADSTONE_CORE_TENSOR_KERNELS_LOW_RANK_H_
#define LOADSTONE_CORE_TENSOR_KERNELS_LOW_RANK_H_

#include <cstddef>

// The arithmetic of merging an adapter and of normalising a weight. T is float
// or double. Every result has the same bits on every CPU.
namespace loadstone::kernels {

// The right factor of a product is packed in panels of this many columns. A
// panel holds all its rows, one after the other.
inline constexpr size_t kPanelColumns = 16;

template <typename T>
struct LowRankProduct {
  // Dense, `rows` by `rank`.
  const T* left;
  // `rank` by `columns`, in whole panels.
  const T* right_panels;
  size_t rows;
  size_t rank;
  size_t columns;
  T scale;
};

// Adds the scaled product to the matrix at `sums`, whose rows start `stride`
// elements apart. Each element's terms are summed in order, and then scaled.
void AddProduct(const LowRankProduct<float>& product, float* sums,
                size_t stride);
void AddProduct(const LowRankProduct<double>& product, double* sums,
                size_t stride);

// `values` are `rows` rows of `channels` runs of `run` elements. Adds the
// squares of each run to its channel's entry of `sums`, row by row.
template <typename T>
void AddSquares(const T* values, size_t rows, size_t channels, size_t run,
                double* sums);

template <typename T>
void AddElements(const T* terms, size_t count, T* sums);
template <typename T>
void MultiplyElements(const T* factors, size_t count, T* values);
template <typename T>
void MultiplyAll(T factor, size_t count, T* values);

}  // namespace loadstone::kernels

#endif  // LOADSTONE_CORE_TENSOR_KERNELS_LOW_RANK_H_
