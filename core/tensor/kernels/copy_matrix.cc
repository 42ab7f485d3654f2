#include "core/tensor/kernels/copy_matrix.h"

#include <algorithm>
#include <cstring>

#include "core/tensor/kernels/targets.h"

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

template <size_t kSize>
HWY_INLINE void CopyLine(const char* in, char* out) {
  const hn::CappedTag<uint8_t, 32> bytes;
  constexpr size_t kStep = std::min(HWY_MAX_BYTES, 32);
#pragma GCC unroll 16
  for (size_t i = 0; i < kSize; i += kStep) {
    hn::StoreU(hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(in + i)),
               bytes, reinterpret_cast<uint8_t*>(out + i));
  }
}

// Writes 16 / sizeof(Word) output rows of one vector each. Interleaving works
// within 16-byte halves, so each half transposes a square of its own.
template <typename Word>
HWY_INLINE void TransposeBlock(const char* in, int64_t in_pitch, char* out,
                               int64_t out_pitch) {
  constexpr int kSide = 16 / sizeof(Word);
  const hn::CappedTag<uint8_t, 32> bytes;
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

// The input is dense along `rows` and the output along `columns`.
template <typename Word>
void Transpose(MatrixAxis rows, MatrixAxis columns, const char* in, char* out) {
  constexpr int64_t kWidth = sizeof(Word);
  constexpr int64_t kBlockRows = 16 / kWidth;
  constexpr int64_t kBlockColumns = std::min(HWY_MAX_BYTES, 32) / kWidth;
  // Input lines are often a power of two apart, and would then evict each other
  // before all their blocks are done. So each panel is first copied into L1.
  constexpr int64_t kPanelPitch = 256;
  constexpr int64_t kPanelRows = kPanelPitch / kWidth;
  constexpr int64_t kPanelColumns = 128 / kWidth;
  alignas(64) char panel[kPanelColumns * kPanelPitch];

  const int64_t whole_rows = rows.extent / kBlockRows * kBlockRows;
  const int64_t whole_columns = columns.extent / kBlockColumns * kBlockColumns;
  for (int64_t left = 0; left < whole_columns; left += kPanelColumns) {
    const int64_t across = std::min(kPanelColumns, whole_columns - left);
    for (int64_t top = 0; top < whole_rows; top += kPanelRows) {
      const int64_t down = std::min(kPanelRows, whole_rows - top);
      const char* source = in + top * kWidth + left * columns.in_stride;
      int64_t pitch = columns.in_stride;
      if (down == kPanelRows) {
        for (int64_t i = 0; i < across; ++i) {
          CopyLine<kPanelPitch>(source + i * pitch, panel + i * kPanelPitch);
        }
        source = panel;
        pitch = kPanelPitch;
      }
      char* const target = out + top * rows.out_stride + left * kWidth;
      for (int64_t row = 0; row < down; row += kBlockRows) {
        for (int64_t column = 0; column < across; column += kBlockColumns) {
          TransposeBlock<Word>(source + row * kWidth + column * pitch, pitch,
                               target + row * rows.out_stride + column * kWidth,
                               rows.out_stride);
        }
      }
    }
  }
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
