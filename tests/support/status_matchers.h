#ifndef LOADSTONE_TESTS_SUPPORT_STATUS_MATCHERS_H_
#define LOADSTONE_TESTS_SUPPORT_STATUS_MATCHERS_H_

#include <string>
#include <utility>

#include "core/base/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace loadstone {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_THAT(Parse(text), FailsWith(reason::kFileMalformed, "some words"));
MATCHER_P2(FailsWith, wanted, words,
           absl::StrCat("fails with ", wanted.name, " and mentions '", words,
                        "'")) {
  const absl::Status status = StatusOf(arg);
  *result_listener << "which is " << status;
  return HasReason(status, wanted) &&
         status.message().find(words) != absl::string_view::npos;
}

}  // namespace loadstone

#define EXPECT_OK(...) \
  EXPECT_EQ(::loadstone::StatusOf(__VA_ARGS__), absl::OkStatus())
#define ASSERT_OK(...) \
  ASSERT_EQ(::loadstone::StatusOf(__VA_ARGS__), absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, ...)                               \
  LOADSTONE_ASSERT_ASSIGN(LOADSTONE_JOIN(result_, __COUNTER__), target, \
                          __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define LOADSTONE_ASSERT_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                       \
  ASSERT_TRUE(result.ok()) << result.status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // LOADSTONE_TESTS_SUPPORT_STATUS_MATCHERS_H_
