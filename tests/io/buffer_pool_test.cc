#include "core/io/buffer_pool.h"

#include <memory>

#include "core/base/limits.h"
#include "gtest/gtest.h"

namespace loadstone {
namespace {

TEST(BufferPoolTest, OnlyNeededBuffersPassTheBudget) {
  const auto pool = std::make_shared<BufferPool>(3 * kMiB);
  BufferPool::Buffer band = pool->TakeIfSpare(2 * kMiB);
  ASSERT_NE(band, nullptr);
  EXPECT_EQ(pool->TakeIfSpare(2 * kMiB), nullptr);
  BufferPool::Buffer needed = pool->Take(2 * kMiB);
  ASSERT_NE(needed, nullptr);
  EXPECT_EQ(pool->held_bytes(), 4 * kMiB);

  needed = nullptr;
  EXPECT_EQ(pool->held_bytes(), 2 * kMiB);
  band.get()[0] = 'x';
  band = nullptr;
  EXPECT_EQ(pool->TakeIfSpare(2 * kMiB).get()[0], 'x')
      << "it was not used again";
  pool->Trim();
  EXPECT_EQ(pool->held_bytes(), 0);
}

}  // namespace
}  // namespace loadstone
