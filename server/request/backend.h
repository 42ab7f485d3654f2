#ifndef LOADSTONE_SERVER_REQUEST_BACKEND_H_
#define LOADSTONE_SERVER_REQUEST_BACKEND_H_

#include <atomic>
#include <cstdint>

#include "core/base/descriptor_shortage.h"
#include "core/io/band_pool.h"
#include "core/io/buffer_pool.h"
#include "core/loader/model_loader.h"
#include "core/sources/sources.h"
#include "server/request/read_trends.h"

namespace loadstone {

class ShareSocket;

// The TCP ports that the server listens on, or zero. They are known only once
// their listeners run.
struct Ports {
  std::atomic<uint32_t> grpc = 0;
  std::atomic<uint32_t> http = 0;
};

// What the handlers of every transport work with.
struct Backend {
  // If `status` tells of a lack of descriptors, closes those that the cache
  // keeps idle. Returns whether it did, so that another attempt may succeed.
  bool FreeDescriptorsAfter(const absl::Status& status) const {
    return IsDescriptorShortage(status) && loader.cache().EvictIdle(UINT64_MAX);
  }

  Sources& sources;
  ModelLoader& loader;
  BufferPool& buffers;
  BandPool& bands;
  // Null if the same-host route is off.
  ShareSocket* share_socket;
  const Ports& ports;
  ReadTrends& trends;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_BACKEND_H_
