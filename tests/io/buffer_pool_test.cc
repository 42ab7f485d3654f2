#include "core/io/buffer_pool.h"

#include <memory>

#include "core/base/limits.h"
#include "gtest/gtest.h"

namespace loadstone {
namespace {

TEST(BufferPoolTest, KeepsNothingIdlePastTheBudget) {
  const auto pool = std::make_shared<BufferPool>(3 * kMiB);
  BufferPool::Buffer first = pool->Take(2 * kMiB);
  BufferPool::Buffer second = pool->Take(2 * kMiB);
  ASSERT_NE(first, nullptr);
  ASSERT_NE(second, nullptr);
  EXPECT_EQ(pool->held_bytes(), 4 * kMiB);

  second = nullptr;
  EXPECT_EQ(pool->held_bytes(), 2 * kMiB);
  first.get()[0] = 'x';
  first = nullptr;
  EXPECT_EQ(pool->Take(2 * kMiB).get()[0], 'x') << "it was not used again";
  pool->Trim();
  EXPECT_EQ(pool->held_bytes(), 0);
}

}  // namespace
}  // namespace loadstone
