#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "core/tensor/fill.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/recording_file.h"

namespace loadstone {
namespace {

TEST(ScatteredReadsTest, RepeatedTransposesShareTheirReads) {
  constexpr int64_t kRows = 397;
  constexpr int64_t kColumns = 401;
  std::vector<uint32_t> numbers(kRows * kColumns);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto file = std::make_shared<RecordingFile>(
      std::string(reinterpret_cast<const char*>(numbers.data()),
                  numbers.size() * sizeof(uint32_t)));
  LazyTensor tensor =
      *LazyTensor::Stored(file, 0, DATA_TYPE_U32, {kRows, kColumns});
  for (int pair = 0; pair < 3; ++pair) {
    tensor = *tensor.Permute({1, 0})->Reshape({kRows, kColumns});
    const std::vector<uint32_t> before = numbers;
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = before[i % kRows * kColumns + i / kRows];
  }

  std::vector<uint32_t> plain(numbers.size());
  ASSERT_OK(Fill(tensor, 0,
                 {reinterpret_cast<char*>(plain.data()), tensor.size_bytes()},
                 {}));
  EXPECT_EQ(plain, numbers);
  EXPECT_LT(file->ranges(), numbers.size() / 20);

  const LazyTensor cast = *tensor.Cast(DATA_TYPE_F64);
  std::vector<double> wide(numbers.size());
  ASSERT_OK(Fill(
      cast, 0, {reinterpret_cast<char*>(wide.data()), cast.size_bytes()}, {}));
  EXPECT_EQ(wide, std::vector<double>(numbers.begin(), numbers.end()));
  EXPECT_LT(file->ranges(), numbers.size() / 10);
}

}  // namespace
}  // namespace loadstone
