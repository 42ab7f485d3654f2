#include "core/tensor/kernels/copy_matrix.h"

#include <algorithm>
#include <cstring>

#include "core/tensor/kernels/targets.h"
#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tensor/kernels/copy_matrix.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace loadstone::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <size_t kWidth>
void CopyElements(MatrixAxis rows, MatrixAxis columns, const char* in,
                  char* out) {
  for (int64_t row = 0; row < rows.extent; ++row) {
    for (int64_t column = 0; column < columns.extent; ++column) {
      std::memcpy(out + row * rows.out_stride + column * columns.out_stride,
                  in + row * rows.in_stride + column * columns.in_stride,
                  kWidth);
    }
  }
}

#if HWY_TARGET != HWY_SCALAR

constexpr int64_t kVectorBytes = std::min(HWY_MAX_BYTES, 32);
constexpr int64_t kCacheLine = 64;
// The lengths of a panel's lines.
constexpr int64_t kPanelInBytes = 256;
constexpr int64_t kPanelOutBytes = 128;
// An output that spans this much would not stay in the cache anyway.
constexpr int64_t kUncachedBytes = 4 << 20;

// To bypass the cache, `out` must be aligned.
template <int64_t kSize, bool kBypassCache = false>
HWY_INLINE void CopyLine(const char* in, char* out) {
  const hn::CappedTag<uint8_t, kVectorBytes> bytes;
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSize; i += kVectorBytes) {
    const auto piece =
        hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(in + i));
    if constexpr (kBypassCache) {
      hn::Stream(piece, bytes, reinterpret_cast<uint8_t*>(out + i));
    } else {
      hn::StoreU(piece, bytes, reinterpret_cast<uint8_t*>(out + i));
    }
  }
}

// Writes 16 / sizeof(Word) output rows of one vector each. Interleaving works
// within 16-byte halves, so each half transposes a square of its own.
template <typename Word>
HWY_INLINE void TransposeBlock(const char* in, int64_t in_pitch, char* out,
                               int64_t out_pitch) {
  constexpr int kSide = 16 / sizeof(Word);
  const hn::CappedTag<uint8_t, kVectorBytes> bytes;
  const hn::Repartition<Word, decltype(bytes)> words;
  const hn::Full128<uint8_t> half;
  const auto* source = reinterpret_cast<const uint8_t*>(in);
  hn::Vec<decltype(words)> lines[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    const auto lower = hn::LoadU(half, source + i * in_pitch);
#if HWY_MAX_BYTES > 16
    const auto upper = hn::LoadU(half, source + (i + kSide) * in_pitch);
    lines[i] = hn::BitCast(words, hn::Combine(bytes, upper, lower));
#else
    lines[i] = hn::BitCast(words, lower);
#endif
  }
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<decltype(words)> mixed[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(words, lines[i], lines[i + kSide / 2]);
      mixed[2 * i + 1] =
          hn::InterleaveUpper(words, lines[i], lines[i + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) lines[i] = mixed[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    hn::StoreU(hn::BitCast(bytes, lines[i]), bytes,
               reinterpret_cast<uint8_t*>(out + i * out_pitch));
  }
}

// `rows` and `columns` are the output's, and whole numbers of blocks.
template <typename Word>
HWY_INLINE void TransposeBlocks(int64_t rows, int64_t columns, const char* in,
                                int64_t in_pitch, char* out,
                                int64_t out_pitch) {
  constexpr int64_t kWidth = sizeof(Word);
  for (int64_t column = 0; column < columns; column += kVectorBytes / kWidth) {
    for (int64_t row = 0; row < rows; row += 16 / kWidth) {
      TransposeBlock<Word>(in + row * kWidth + column * in_pitch, in_pitch,
                           out + row * out_pitch + column * kWidth, out_pitch);
    }
  }
}

// Lines in memory are often a power of two apart, and would then evict each
// other before all their blocks are done. So a panel is transposed between two
// buffers in L1, and memory sees only whole cache lines.
template <typename Word>
void TransposePanel(const char* in, int64_t in_pitch, char* out,
                    int64_t out_pitch, bool prefetch_next, bool bypass_cache) {
  constexpr int64_t kRows = kPanelInBytes / sizeof(Word);
  constexpr int64_t kColumns = kPanelOutBytes / sizeof(Word);
  alignas(kCacheLine) char before[kColumns * kPanelInBytes];
  alignas(kCacheLine) char after[kRows * kPanelOutBytes];
  for (int64_t i = 0; i < kColumns; ++i) {
    CopyLine<kPanelInBytes>(in + i * in_pitch, before + i * kPanelInBytes);
  }
  TransposeBlocks<Word>(kRows, kColumns, before, kPanelInBytes, after,
                        kPanelOutBytes);
  for (int64_t i = 0; i < kRows; ++i) {
    if (prefetch_next) {
      // Half an input line for each output line, so that reads overlap writes.
      static_assert(kRows == 2 * kColumns && kPanelInBytes == 4 * kCacheLine);
      const char* next =
          in + i / 2 * in_pitch + kPanelInBytes + i % 2 * 2 * kCacheLine;
      __builtin_prefetch(next, 0, 2);
      __builtin_prefetch(next + kCacheLine, 0, 2);
    }
    const char* line = after + i * kPanelOutBytes;
    if (bypass_cache) {
      CopyLine<kPanelOutBytes, true>(line, out + i * out_pitch);
    } else {
      CopyLine<kPanelOutBytes>(line, out + i * out_pitch);
    }
  }
}

// The input is dense along `rows` and the output along `columns`.
template <typename Word>
void Transpose(MatrixAxis rows, MatrixAxis columns, const char* in, char* out) {
  constexpr int64_t kWidth = sizeof(Word);
  constexpr int64_t kPanelRows = kPanelInBytes / kWidth;
  constexpr int64_t kPanelColumns = kPanelOutBytes / kWidth;
  const int64_t whole_rows = rows.extent - rows.extent % (16 / kWidth);
  const int64_t whole_columns =
      columns.extent - columns.extent % (kVectorBytes / kWidth);
  const bool bypass_cache = rows.extent * rows.out_stride >= kUncachedBytes &&
                            rows.out_stride % kCacheLine == 0 &&
                            reinterpret_cast<uintptr_t>(out) % kCacheLine == 0;
  for (int64_t left = 0; left < whole_columns; left += kPanelColumns) {
    const int64_t across = std::min(kPanelColumns, whole_columns - left);
    for (int64_t top = 0; top < whole_rows; top += kPanelRows) {
      const int64_t down = std::min(kPanelRows, whole_rows - top);
      const char* from = in + top * kWidth + left * columns.in_stride;
      char* to = out + top * rows.out_stride + left * kWidth;
      if (across == kPanelColumns && down == kPanelRows) {
        TransposePanel<Word>(from, columns.in_stride, to, rows.out_stride,
                             top + 2 * kPanelRows <= whole_rows, bypass_cache);
      } else {
        TransposeBlocks<Word>(down, across, from, columns.in_stride, to,
                              rows.out_stride);
      }
    }
  }
  if (bypass_cache) hwy::FlushStream();
  if (whole_columns < columns.extent) {
    CopyElements<kWidth>(
        {whole_rows, kWidth, rows.out_stride},
        {columns.extent - whole_columns, columns.in_stride, kWidth},
        in + whole_columns * columns.in_stride, out + whole_columns * kWidth);
  }
  if (whole_rows < rows.extent) {
    CopyElements<kWidth>({rows.extent - whole_rows, kWidth, rows.out_stride},
                         columns, in + whole_rows * kWidth,
                         out + whole_rows * rows.out_stride);
  }
}

#endif

template <typename Word>
void CopyWords(MatrixAxis rows, MatrixAxis columns, const char* in, char* out) {
#if HWY_TARGET != HWY_SCALAR
  if (rows.in_stride == sizeof(Word) && columns.out_stride == sizeof(Word)) {
    Transpose<Word>(rows, columns, in, out);
    return;
  }
#endif
  CopyElements<sizeof(Word)>(rows, columns, in, out);
}

}  // namespace

void CopyMatrix(int64_t width, MatrixAxis rows, MatrixAxis columns,
                const char* in, char* out) {
  if (columns.in_stride == width && columns.out_stride == width) {
    for (int64_t row = 0; row < rows.extent; ++row) {
      std::memcpy(out + row * rows.out_stride, in + row * rows.in_stride,
                  columns.extent * width);
    }
  } else if (width == 1) {
    CopyWords<uint8_t>(rows, columns, in, out);
  } else if (width == 2) {
    CopyWords<uint16_t>(rows, columns, in, out);
  } else if (width == 4) {
    CopyWords<uint32_t>(rows, columns, in, out);
  } else if (width == 8) {
    CopyWords<uint64_t>(rows, columns, in, out);
  } else {
    CopyElements<16>(rows, columns, in, out);
  }
}

}  // namespace loadstone::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace loadstone::kernels {

HWY_EXPORT(CopyMatrix);

void CopyMatrix(int64_t width, MatrixAxis rows, MatrixAxis columns,
                const char* in, char* out) {
  HWY_DYNAMIC_DISPATCH(CopyMatrix)(width, rows, columns, in, out);
}

}  // namespace loadstone::kernels
#endif
