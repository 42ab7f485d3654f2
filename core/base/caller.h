#ifndef LOADSTONE_CORE_BASE_CALLER_H_
#define LOADSTONE_CORE_BASE_CALLER_H_

#include <string>

namespace loadstone {

// In rising order: a caller that may write may also read.
enum class Access { kRead, kWrite };

// Who makes a request. It is passed explicitly and is no part of a Context,
// because work that several callers share runs under a context of its own. The
// default may do everything, as on a server without tokens.
struct Caller {
  // For logs. Empty if the caller's token has no name.
  std::string name;
  Access access = Access::kWrite;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_CALLER_H_
