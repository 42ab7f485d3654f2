#ifndef LOADSTONE_TESTS_TENSOR_DISPATCH_TARGETS_H_
#define LOADSTONE_TESTS_TENSOR_DISPATCH_TARGETS_H_

// clang-format off
#include "core/tensor/kernels/targets.h"
#include "hwy/targets.h"
// clang-format on

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"

namespace loadstone {

// Runs `test` with the kernels of each instruction set that this CPU has.
inline void ForEachDispatchTarget(absl::FunctionRef<void()> test) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_TENSOR_DISPATCH_TARGETS_H_
