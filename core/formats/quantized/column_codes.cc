#include "core/formats/quantized/column_codes.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/box.h"
#include "core/tensor/computation.h"
#include "core/tensor/fill.h"
#include "core/tensor/kernels/scaled_codes.h"
#include "core/tensor/quantized/row_codes.h"
#include "core/tensor/working_type.h"

namespace loadstone::quantized {
namespace {

// The part of a weight that is decoded at once in the weight's own layout. Its
// words fit the cache, and both its reads and its writes are long.
constexpr int64_t kPanelInputs = 2048;
constexpr int64_t kPanelOutputs = 512;

// Computes the weight's transpose, in which a row is one input.
class ColumnDecoder : public Computation {
 public:
  enum Input { kCodes, kScales, kZeros, kGroupIndex };

  ColumnDecoder(Description description, ColumnCodes format, int64_t group_size)
      : Computation(std::move(description)),
        format_(format),
        group_size_(group_size) {}

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const auto [first_word, word_count] = Words(tile.column, tile.columns);
    const auto [first_row, row_count] = Words(tile.row, tile.rows);
    const Tile stored =
        is_awq() ? Tile{tile.row, tile.rows, first_word, word_count}
                 : Tile{first_row, row_count, tile.column, tile.columns};
    ASSIGN_OR_RETURN(
        const uint32_t* const words,
        memory.Read<uint32_t>(input(kCodes), input(kCodes).shape()[1], stored));
    ASSIGN_OR_RETURN(const auto rows, RowsByGroup(tile, memory));
    float* const zeros = memory.Scratch<float>(tile.columns);
    uint32_t* const joined = memory.Scratch<uint32_t>(tile.columns);
    const size_t mark = memory.Mark();
    const float* scales = nullptr;
    int64_t loaded = -1;
    for (const auto& [group, row] : rows) {
      if (group != std::exchange(loaded, group)) {
        memory.Release(mark);
        ASSIGN_OR_RETURN(
            scales, memory.Read<float>(input(kScales), description().columns,
                                       {group, 1, tile.column, tile.columns}));
        RETURN_IF_ERROR(ReadZeros(group, tile, memory, zeros));
      }
      char* const row_out = out + row * tile.columns * sizeof(float);
      if (is_awq()) {
        kernels::ScaleInterleavedNibbles(words + row * word_count, zeros,
                                         scales, tile.columns, row_out);
        continue;
      }
      const uint32_t* codes = words + row * format_.bits / 32 * tile.columns;
      int shift = row * format_.bits % 32;
      if (shift + format_.bits > 32) {
        // The codes straddle two rows of words.
        for (int64_t i = 0; i < tile.columns; ++i) {
          joined[i] = codes[i] >> shift | codes[tile.columns + i]
                                              << (32 - shift);
        }
        codes = joined;
        shift = 0;
      }
      kernels::ScaleFieldOfWords(codes, shift, format_.bits, zeros, scales,
                                 tile.columns, row_out);
    }
    return absl::OkStatus();
  }

  // For the usual case: GPTQ of 4 bits, with its groups in order, to 16 bits.
  absl::StatusOr<bool> ComputeTransposed(const Tile& tile, DataType dtype,
                                         TileMemory& memory, char* out,
                                         int64_t pitch) const override {
    // From a panel's start, each run of this many inputs lies in one group.
    const int64_t run =
        std::gcd(std::gcd(kPanelInputs, tile.row),
                 group_size_ < description().rows ? group_size_ : 0);
    if (is_awq() || format_.bits != 4 ||
        (dtype != DATA_TYPE_BF16 && dtype != DATA_TYPE_F16) ||
        std::gcd(run, tile.rows) % kernels::kLookedUpTogether != 0) {
      return false;
    }
    for (int64_t i = 0; i < tile.rows; i += kPanelInputs) {
      Tile panel = tile;
      panel.row += i;
      panel.rows = std::min(kPanelInputs, tile.rows - i);
      memory.Release(0);
      ASSIGN_OR_RETURN(const bool in_order, AreGroupsInOrder(panel, memory));
      if (!in_order) return false;
      for (int64_t o = 0; o < tile.columns; o += kPanelOutputs) {
        panel.column = tile.column + o;
        panel.columns = std::min(kPanelOutputs, tile.columns - o);
        memory.Release(0);
        RETURN_IF_ERROR(DecodePanel(panel, run, dtype, memory,
                                    out + o * pitch + i * sizeof(uint16_t),
                                    pitch));
      }
    }
    return true;
  }

 private:
  bool is_awq() const { return format_.packing == ColumnCodes::kAwq; }

  absl::StatusOr<bool> AreGroupsInOrder(const Tile& tile,
                                        TileMemory& memory) const {
    if (description().inputs.size() <= kGroupIndex) return true;
    ASSIGN_OR_RETURN(
        const int64_t* const index,
        memory.Read<int64_t>(input(kGroupIndex), description().rows,
                             {0, 1, tile.row, tile.rows}));
    for (int64_t i = 0; i < tile.rows; ++i) {
      if (index[i] != (tile.row + i) / group_size_) return false;
    }
    return true;
  }

  // Transposes the packed words, so that each output's codes lie together. A
  // run of them has only 16 values, which are computed once and looked up.
  absl::Status DecodePanel(const Tile& panel, int64_t run, DataType dtype,
                           TileMemory& memory, char* out, int64_t pitch) const {
    const int64_t outputs = description().columns;
    const auto [first_word, word_count] = Words(panel.row, panel.rows);
    uint32_t* const words =
        memory.Scratch<uint32_t>(panel.columns * word_count);
    RETURN_IF_ERROR(
        FillSelection(input(kCodes),
                      Box::Packing({panel.columns, word_count}, {1, outputs},
                                   first_word * outputs + panel.column),
                      reinterpret_cast<char*>(words), memory.context()));

    const int64_t runs = CeilDivide(panel.rows, run);
    float* const scales = memory.Scratch<float>(panel.columns * runs);
    float* const zeros = memory.Scratch<float>(panel.columns * runs);
    RETURN_IF_ERROR(ReadFactorsByOutput(panel, run, memory, scales, zeros));

    // Decoding the codes 0 to 15 once for each run gives the runs' tables.
    std::array<float, 16> numbers;
    std::iota(numbers.begin(), numbers.end(), 0.0F);
    uint64_t* const all_codes = memory.Scratch<uint64_t>(runs);
    std::fill_n(all_codes, runs, 0xfedcba9876543210);
    float* const values = memory.Scratch<float>(runs * 16);
    uint16_t* const tables = memory.Scratch<uint16_t>(runs * 16);
    for (int64_t o = 0; o < panel.columns; ++o) {
      kernels::ScaleNibbles(
          reinterpret_cast<const uint8_t*>(all_codes), /*high_first=*/false,
          numbers.data(), runs * 16,
          {.scales = scales + o * runs, .zeros = zeros + o * runs, .block = 16},
          reinterpret_cast<char*>(values));
      RETURN_IF_ERROR(StoreRounded(values, runs * 16, dtype,
                                   reinterpret_cast<char*>(tables)));
      kernels::LookUpNibbles(
          reinterpret_cast<const uint8_t*>(words + o * word_count), tables, run,
          panel.rows, out + o * pitch);
    }
    return absl::OkStatus();
  }

  // Gives the panel's scales and zeros as [outputs, runs].
  absl::Status ReadFactorsByOutput(const Tile& panel, int64_t run,
                                   TileMemory& memory, float* scales,
                                   float* zeros) const {
    // Zeros are read from the start of a word.
    const int64_t skipped = panel.column % 8;
    Tile row{0, 1, panel.column - skipped, panel.columns + skipped};
    float* const row_zeros = memory.Scratch<float>(row.columns);
    const int64_t runs = CeilDivide(panel.rows, run);
    const size_t mark = memory.Mark();
    for (int64_t r = 0; r < runs; ++r) {
      row.row = (panel.row + r * run) / group_size_;
      ASSIGN_OR_RETURN(
          const float* const row_scales,
          memory.Read<float>(input(kScales), description().columns, row));
      RETURN_IF_ERROR(ReadZeros(row.row, row, memory, row_zeros));
      for (int64_t o = 0; o < panel.columns; ++o) {
        scales[o * runs + r] = row_scales[skipped + o];
        zeros[o * runs + r] = row_zeros[skipped + o];
      }
      memory.Release(mark);
    }
    return absl::OkStatus();
  }

  // The first and the number of the words that hold a run of codes.
  std::pair<int64_t, int64_t> Words(int64_t first, int64_t count) const {
    return {first * format_.bits / 32, CeilDivide(count * format_.bits, 32)};
  }

  // The group of each of the tile's rows, and the row's place in the tile.
  // They are sorted, so that a shuffled index reads each group's scales once.
  absl::StatusOr<std::vector<std::pair<int64_t, int64_t>>> RowsByGroup(
      const Tile& tile, TileMemory& memory) const {
    const int64_t* index = nullptr;
    if (description().inputs.size() > kGroupIndex) {
      ASSIGN_OR_RETURN(
          index, memory.Read<int64_t>(input(kGroupIndex), description().rows,
                                      {0, 1, tile.row, tile.rows}));
    }
    const int64_t groups = input(kScales).shape()[0];
    std::vector<std::pair<int64_t, int64_t>> rows(tile.rows);
    for (int64_t i = 0; i < tile.rows; ++i) {
      const int64_t group = index ? index[i] : (tile.row + i) / group_size_;
      if (group < 0 || group >= groups) return GroupOutOfRange(group, groups);
      rows[i] = {group, i};
    }
    std::sort(rows.begin(), rows.end());
    return rows;
  }

  absl::Status ReadZeros(int64_t group, const Tile& tile, TileMemory& memory,
                         float* zeros) const {
    const int bits = format_.bits;
    const auto [first, count] = Words(tile.column, tile.columns);
    ASSIGN_OR_RETURN(
        uint32_t* const words,
        memory.Read<uint32_t>(input(kZeros), input(kZeros).shape()[1],
                              {group, 1, first, count}));
    if (is_awq()) {
      float* const nought = memory.Scratch<float>(tile.columns);
      float* const one = memory.Scratch<float>(tile.columns);
      std::fill_n(nought, tile.columns, 0.0F);
      std::fill_n(one, tile.columns, 1.0F);
      kernels::ScaleInterleavedNibbles(words, nought, one, tile.columns,
                                       reinterpret_cast<char*>(zeros));
      return absl::OkStatus();
    }
    std::array<float, 256> table;
    std::iota(table.begin(), table.begin() + (1 << bits), 0.0F);
    if (format_.packing == ColumnCodes::kGptq && bits == 3) {
      std::rotate(table.begin(), table.begin() + 1, table.begin() + 8);
    } else if (format_.packing == ColumnCodes::kGptq) {
      // GPTQModel subtracts the ones from the whole word, so a zero point of 0
      // borrows from its neighbour. Adding them to the whole word undoes that.
      const uint32_t ones = UINT32_MAX / ((1U << bits) - 1);
      for (int64_t i = 0; i < count; ++i) words[i] += ones;
    }
    const auto* const bytes = reinterpret_cast<const uint8_t*>(words);
    if (bits == 4) {
      const float one = 1;
      kernels::ScaleNibbles(bytes, /*high_first=*/false, table.data(),
                            tile.columns, {.scales = &one},
                            reinterpret_cast<char*>(zeros));
    } else {
      kernels::LookUpFields(bytes, {.bits = bits}, table.data(), tile.columns,
                            zeros);
    }
    return absl::OkStatus();
  }

  const ColumnCodes format_;
  // Used only without a group index.
  const int64_t group_size_;
};

}  // namespace

absl::StatusOr<LazyTensor> ColumnCodes::operator()(
    const Encoding& encoding) const {
  const std::vector<Encoding::Part>& parts = encoding.parts;
  const Encoding::Axis& groups = parts[1].axes[0];
  const int64_t group_size =
      groups.weight_axis == Encoding::Axis::kNone ? INT64_MAX : groups.block;
  const int64_t codes_in_whole_words = 32 / std::gcd(32, bits);
  ASSIGN_OR_RETURN(LazyTensor scales, parts[1].tensor.Cast(DATA_TYPE_F32));
  Computation::Description matrix{
      .formula =
          absl::StrCat("column codes ", packing, " ", bits, " ", group_size),
      .inputs = {parts[0].tensor, std::move(scales), parts[2].tensor},
      .rows = encoding.shape[1],
      .columns = encoding.shape[0],
      .granule_rows = packing == kAwq ? 1 : codes_in_whole_words,
      .granule_columns = codes_in_whole_words};
  if (parts.size() > 3 && parts[3].role == Encoding::Role::kGroupIndex) {
    ASSIGN_OR_RETURN(LazyTensor index, parts[3].tensor.Cast(DATA_TYPE_I64));
    matrix.inputs.push_back(std::move(index));
  }
  if (packing != kAwq) matrix.band_columns = kPanelOutputs;
  const Shape stored = {matrix.rows, matrix.columns};
  ASSIGN_OR_RETURN(
      const LazyTensor transpose,
      LazyTensor::Computed(std::make_shared<const ColumnDecoder>(
                               std::move(matrix), *this, group_size),
                           stored));
  return transpose.Permute({1, 0});
}

}  // namespace loadstone::quantized
