#include "core/tensor/computation.h"

#include <atomic>
#include <cstring>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "core/tensor/fill.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace loadstone {
namespace {

// Adds its inputs, counts the elements that it makes, and insists on whole
// granules.
class Sum : public Computation {
 public:
  using Computation::Computation;

  absl::Status Compute(const Tile& tile, TileMemory& memory,
                       char* out) const override {
    const Description& matrix = description();
    const auto is_edge = [](int64_t at, int64_t granule, int64_t extent) {
      return at % granule == 0 || at == extent;
    };
    EXPECT_TRUE(
        tile.row % matrix.granule_rows == 0 &&
        tile.column % matrix.granule_columns == 0 &&
        is_edge(tile.row + tile.rows, matrix.granule_rows, matrix.rows) &&
        is_edge(tile.column + tile.columns, matrix.granule_columns,
                matrix.columns));
    EXPECT_LE(tile.element_count(), kMostTileElements);
    std::vector<int32_t> sums(tile.element_count());
    for (const LazyTensor& term : matrix.inputs) {
      ASSIGN_OR_RETURN(const int32_t* values,
                       memory.Read<int32_t>(term, matrix.columns, tile));
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += values[i];
    }
    std::memcpy(out, sums.data(), sums.size() * sizeof(int32_t));
    made += tile.element_count();
    return absl::OkStatus();
  }

  mutable std::atomic<int64_t> made = 0;
};

// The matrix of 0, step, 2 * step and so on.
LazyTensor Multiples(int32_t step, int64_t rows, int64_t columns) {
  std::vector<int32_t> values(rows * columns);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i * step;
  return *LazyTensor::FromBytes(
      std::string(reinterpret_cast<const char*>(values.data()),
                  values.size() * sizeof(int32_t)),
      DATA_TYPE_I32, {rows, columns});
}

Computation::Description Twice(const LazyTensor& matrix) {
  return {.formula = "sum",
          .inputs = {matrix, matrix},
          .dtype = DATA_TYPE_I32,
          .rows = matrix.shape()[0],
          .columns = matrix.shape()[1]};
}

absl::StatusOr<LazyTensor> TensorOf(Computation::Description matrix) {
  const Shape shape = {matrix.rows, matrix.columns};
  return LazyTensor::Computed(std::make_shared<Sum>(std::move(matrix)), shape);
}

TEST(ComputationTest, AnyRangeOfAnySelectionEqualsThatOfTheStoredResult) {
  std::mt19937 random(1);
  const auto below = [&](int64_t end) -> int64_t { return random() % end; };
  for (int trial = 0; trial < 200; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t rows = 1 + below(trial % 50 == 0 ? 3 : 60);
    const int64_t columns = 1 + below(trial % 50 == 0 ? 150'000 : 1500);
    Computation::Description matrix = Twice(Multiples(1, rows, columns));
    matrix.granule_rows = 1 + below(9);
    matrix.granule_columns = 1 + below(40);
    matrix.kept = below(2) == 0;
    std::vector<LazyTensor> pair = {*TensorOf(matrix),
                                    Multiples(2, rows, columns)};
    const int64_t start = below(columns);
    const int64_t stop = start + 1 + below(columns - start);
    for (LazyTensor& tensor : pair) {
      if (trial % 2 == 1) tensor = *tensor.Slice(1, start, stop);
      if (trial % 3 == 1) tensor = *tensor.Permute({1, 0});
      if (trial % 5 == 1) tensor = *tensor.Cast(DATA_TYPE_I64);
    }
    const std::string expected = *FillString(pair[1], Context());
    for (int read = 0; read < 3; ++read) {
      const int64_t offset = below(expected.size());
      std::string found(1 + below(expected.size() - offset), '?');
      ASSERT_TRUE(Fill(pair[0], offset, absl::MakeSpan(found), Context()).ok());
      ASSERT_TRUE(found == expected.substr(offset, found.size()));
    }
  }
}

TEST(ComputationTest, ATransposedReadComputesEachElementOnce) {
  const auto sum = std::make_shared<Sum>(Twice(Multiples(1, 600, 2000)));
  const LazyTensor tensor = *LazyTensor::Computed(sum, {600, 2000});
  ASSERT_TRUE(FillString(*tensor.Permute({1, 0}), Context()).ok());
  EXPECT_EQ(sum->made, 600 * 2000);
}

TEST(ComputationTest, AKeptResultIsComputedOnce) {
  Computation::Description matrix = Twice(Multiples(1, 10, 10));
  matrix.kept = true;
  const auto sum = std::make_shared<Sum>(matrix);
  const LazyTensor tensor = *LazyTensor::Computed(sum, {100});
  EXPECT_EQ(*FillString(tensor, Context()), *FillString(tensor, Context()));
  EXPECT_EQ(sum->made, 100);
}

TEST(ComputationTest, EqualityIsByFormulaAndInputs) {
  const LazyTensor matrix = Multiples(1, 2, 3);
  Computation::Description renamed = Twice(matrix);
  renamed.formula = "other";
  EXPECT_EQ(*TensorOf(Twice(matrix)), *TensorOf(Twice(matrix)));
  EXPECT_NE(*TensorOf(Twice(matrix)), *TensorOf(renamed));
  EXPECT_NE(*TensorOf(Twice(matrix)), *TensorOf(Twice(Multiples(2, 2, 3))));
}

TEST(ComputationTest, WorkThatDoublesWithEachStepIsRefused) {
  absl::StatusOr<LazyTensor> tensor = Multiples(1, 2, 3);
  for (int i = 0; i < 20 && tensor.ok(); ++i) tensor = TensorOf(Twice(*tensor));
  EXPECT_THAT(std::string(tensor.status().message()),
              testing::HasSubstr("max-element-cost"));
}

}  // namespace
}  // namespace loadstone
