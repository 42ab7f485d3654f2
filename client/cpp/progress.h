#ifndef LOADSTONE_CLIENT_CPP_PROGRESS_H_
#define LOADSTONE_CLIENT_CPP_PROGRESS_H_

#include <cstdint>

#include "loadstone/options.h"

namespace loadstone::client {

inline void ReportProgress(const CallOptions& call, uint64_t done_bytes,
                           uint64_t total_bytes) {
  if (call.progress) call.progress(done_bytes, total_bytes);
}

}  // namespace loadstone::client

#endif  // LOADSTONE_CLIENT_CPP_PROGRESS_H_
