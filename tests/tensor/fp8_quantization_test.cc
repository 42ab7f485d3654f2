#include "core/tensor/fp8_quantization.h"

#include <memory>
#include <string>

#include "core/tensor/fill.h"
#include "tests/support/status_matchers.h"
#include "tests/tensor/recording_file.h"

// How much is read. tests/e2e compares the codes and scales with NumPy's.

namespace loadstone {
namespace {

TEST(Fp8QuantizationTest, ShortRangesDoNotEachReadTheirBlock) {
  constexpr int64_t kRows = 64;
  constexpr int64_t kColumns = 2048;
  constexpr int64_t kRangeBytes = 100;
  for (const bool by_blocks : {false, true}) {
    SCOPED_TRACE(by_blocks);
    const auto file = std::make_shared<RecordingFile>(
        std::string(kRows * kColumns * 2, '\x3c'));
    ASSERT_OK_AND_ASSIGN(
        const LazyTensor matrix,
        LazyTensor::Stored(file, 0, DATA_TYPE_BF16, {kRows, kColumns}));
    ASSERT_OK_AND_ASSIGN(const Fp8Matrix fp8,
                         by_blocks ? QuantizeBlocksToFp8(matrix, 64)
                                   : QuantizeRowsToFp8(matrix));
    EXPECT_EQ(file->bytes_read(), 0);

    const Context context;
    std::string part(kRangeBytes, '\0');
    for (int64_t offset = 0; offset + kRangeBytes <= kRows * kColumns;
         offset += kRangeBytes) {
      ASSERT_TRUE(Fill(fp8.codes, offset, absl::MakeSpan(part), context).ok());
      // Every element is its block's largest, and so has the code of 448.
      ASSERT_EQ(part, std::string(kRangeBytes, '\x7e'));
    }
    ASSERT_TRUE(FillString(fp8.scales, context).ok());
    // A range that spans a known block and a new one reads both.
    EXPECT_LE(file->bytes_read(), 3 * file->size());
  }
}

}  // namespace
}  // namespace loadstone
