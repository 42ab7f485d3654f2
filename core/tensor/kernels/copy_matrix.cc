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
// A matrix is transposed in panels, and a panel in blocks that fit the vector
// registers. A panel covers this many rows of the input, and this many bytes of
// each. Two panels fit in L2, so one can be prefetched while the other is used,
// and main memory serves runs of this length at full speed.
constexpr int64_t kPanelLines = 128;
constexpr int64_t kPanelLineBytes = 8 * kCacheLine;
// An output that spans this much would not stay in the cache anyway, so it is
// written with stores that bypass the cache.
constexpr int64_t kUncachedBytes = 4 << 20;

// Copies whole vectors. To bypass the cache, `out` must be aligned.
HWY_INLINE void CopyLine(const char* in, int64_t size, char* out,
                         bool bypass_cache) {
  const hn::CappedTag<uint8_t, kVectorBytes> bytes;
  const auto* from = reinterpret_cast<const uint8_t*>(in);
  auto* to = reinterpret_cast<uint8_t*>(out);
  if (bypass_cache) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; i += kVectorBytes) {
      hn::Stream(hn::LoadU(bytes, from + i), bytes, to + i);
    }
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; i += kVectorBytes) {
      hn::StoreU(hn::LoadU(bytes, from + i), bytes, to + i);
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

// Transposes one panel. `rows` and `columns` are the output's, and are whole
// numbers of blocks.
//
// Output rows are often a power of two apart. They then compete for the same
// cache sets, and writing blocks straight to them would evict cache lines that
// are half written. So a few rows at a time are built in `strip`, which stays
// in L1, and are then copied out whole. Meanwhile the panel at `next` is
// prefetched, unless that is null.
template <typename Word>
void TransposePanel(int64_t rows, int64_t columns, const char* in,
                    int64_t in_pitch, char* out, int64_t out_pitch,
                    const char* next, bool bypass_cache) {
  constexpr int64_t kWidth = sizeof(Word);
  constexpr int64_t kBlockColumns = kVectorBytes / kWidth;
  constexpr int64_t kStripRows = kCacheLine / kWidth;
  constexpr int64_t kStripPitch = kPanelLines * kWidth + kCacheLine;
  alignas(kCacheLine) char strip[kStripRows * kStripPitch];
  uint64_t fetched = 0;
  for (int64_t top = 0; top < rows; top += kStripRows) {
    const int64_t down = std::min(kStripRows, rows - top);
    for (int64_t column = 0; column < columns; column += kBlockColumns) {
      for (int64_t row = 0; row < down; row += 16 / kWidth) {
        TransposeBlock<Word>(
            in + (top + row) * kWidth + column * in_pitch, in_pitch,
            strip + row * kStripPitch + column * kWidth, kStripPitch);
      }
      if (next == nullptr) continue;
#pragma GCC unroll 8
      for (int64_t i = 0; i < kBlockColumns; ++i, fetched += kCacheLine) {
        __builtin_prefetch(next + fetched / kPanelLineBytes * in_pitch +
                               fetched % kPanelLineBytes + (kCacheLine - 1),
                           0, 2);
      }
    }
    for (int64_t row = 0; row < down; ++row) {
      CopyLine(strip + row * kStripPitch, columns * kWidth,
               out + (top + row) * out_pitch, bypass_cache);
    }
  }
}

// The input is dense along `rows` and the output along `columns`.
template <typename Word>
void Transpose(MatrixAxis rows, MatrixAxis columns, const char* in, char* out) {
  constexpr int64_t kWidth = sizeof(Word);
  constexpr int64_t kPanelRows = kPanelLineBytes / kWidth;
  const int64_t whole_rows = rows.extent - rows.extent % (16 / kWidth);
  const int64_t whole_columns =
      columns.extent - columns.extent % (kVectorBytes / kWidth);
  const bool bypass_cache = rows.extent * rows.out_stride >= kUncachedBytes &&
                            rows.out_stride % kCacheLine == 0 &&
                            reinterpret_cast<uintptr_t>(out) % kCacheLine == 0;
  // Returns the input of the panel at this place, or null if the matrix ends
  // before the panel does.
  const auto whole_panel = [&](int64_t top, int64_t left) {
    return top + kPanelRows <= whole_rows && left + kPanelLines <= whole_columns
               ? in + top * kWidth + left * columns.in_stride
               : nullptr;
  };
  for (int64_t left = 0; left < whole_columns; left += kPanelLines) {
    for (int64_t top = 0; top < whole_rows; top += kPanelRows) {
      TransposePanel<Word>(
          std::min(kPanelRows, whole_rows - top),
          std::min(kPanelLines, whole_columns - left),
          in + top * kWidth + left * columns.in_stride, columns.in_stride,
          out + top * rows.out_stride + left * kWidth, rows.out_stride,
          top + kPanelRows < whole_rows ? whole_panel(top + kPanelRows, left)
                                        : whole_panel(0, left + kPanelLines),
          bypass_cache);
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
